"""QMIX's learner: the agents' action values add up to the team's through a network that is monotonic in each."""

import os
from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn

from swarmboard.embodied.grid import Array
from swarmboard.embodied.observations import STATE_SIZE
from swarmboard.marl.learner import Learner, chosen, lambda_returns
from swarmboard.marl.rollouts import Collector, Replay, Stretch
from swarmboard.marl.settings import Budget
from swarmboard.marl.team import RULED_OUT, Choose, Team

H = lambda k, d: type(d)(os.environ.get(k, d))
MIXED, HYPER = 32, 64
CAPACITY, BATCH, UPDATES, TARGET_EVERY, TRACE = (
    H("CAP", 2048),
    H("BATCH", 32),
    H("UPD", 2),
    H("TGT", 50),
    H("TRACE", 0.6),
)
LEAST_EPSILON, EXPLORING = H("EPS", 0.05), H("EXPL", 0.1)
"""Epsilon falls from 1 to the least over this share of the training."""


class Mixer(nn.Module):
    def __init__(self, agents: int) -> None:
        super().__init__()

        def hyper(outputs: int, width: int = HYPER) -> nn.Module:
            return nn.Sequential(nn.Linear(STATE_SIZE, width), nn.ReLU(), nn.Linear(width, outputs))

        self.first, self.first_bias = hyper(agents * MIXED), nn.Linear(STATE_SIZE, MIXED)
        self.second, self.second_bias = hyper(MIXED), hyper(1, MIXED)

    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        weights = self.first(state).abs().unflatten(-1, (-1, MIXED))
        mixed = nn.functional.elu((values[..., None] * weights).sum(dim=-2) + self.first_bias(state))
        total: Tensor = (mixed * self.second(state).abs()).sum(dim=-1) + self.second_bias(state)[..., 0]
        return total


class Qmix(Learner):
    episodes, temperature, longest_gradient = H("EP", 32), H("TEMP", 0.0), 10

    def __init__(self, team: Team, budget: Budget, random: np.random.Generator, agents: int) -> None:
        super().__init__(team, budget, random)
        self.mixer, self._replay, self._updates = Mixer(agents), Replay(CAPACITY), 0
        self.old_team, self.old_mixer = (deepcopy(each).requires_grad_(False) for each in (team, self.mixer))

    def update(self, collector: Collector, progress: float) -> int:
        stretch = collector.collect(
            self._explorer(max(LEAST_EPSILON, 1 - progress / EXPLORING) * min(1, H("EPSD", 100.0) * (1 - progress)))
        )
        self._replay.add(stretch)
        for _ in range(UPDATES):
            batch = self._replay.sample(BATCH, self.random)
            self.descend(self.losses(batch), batch.live[:-1], progress)
            self._updates += 1
            if self._updates % TARGET_EVERY == 0:
                self.old_team.load_state_dict(self.team.state_dict())
                self.old_mixer.load_state_dict(self.mixer.state_dict())
        return stretch.steps

    def losses(self, batch: Stretch) -> Tensor:
        """Double Q-learning on the team's reward, towards lambda-returns."""
        values, state = _values(self.team, batch), torch.from_numpy(batch.state)
        with torch.no_grad():
            ahead = self.old_mixer(chosen(_values(self.old_team, batch), values.argmax(dim=-1).numpy()), state)
        rewards = batch.rewards.sum(axis=-1, keepdims=True)
        target = lambda_returns(rewards, ahead.numpy()[..., None], batch.live, self.budget.gamma, TRACE)[..., 0]
        error: Tensor = self.mixer(chosen(values[:-1], batch.actions), state[:-1]) - torch.from_numpy(target)
        return error.square()

    def _explorer(self, epsilon: float) -> Choose:
        def choose(values: Array) -> Array:
            at_random = (self.random.random(values.shape) * (values > RULED_OUT)).argmax(axis=-1)
            return np.where(self.random.random(len(values)) < epsilon, at_random, values.argmax(axis=-1))

        return choose


def _values(team: Team, batch: Stretch) -> Tensor:
    thoughts, _ = team.recall(batch.observation, batch.hidden[0])
    return team.scores(thoughts, batch.allowed, batch.position, batch.edges, np.zeros_like(batch.level))
