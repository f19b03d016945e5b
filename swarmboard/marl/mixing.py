"""QMIX's learner: the agents' action values add up to the team's through a network that is monotonic in each."""

import numpy as np
import torch
from torch import Tensor, nn

from swarmboard.embodied.grid import Array
from swarmboard.embodied.observations import STATE_SIZE
from swarmboard.marl.learner import Learner, chosen, frozen, lambda_returns
from swarmboard.marl.rollouts import Collector, Stretch
from swarmboard.marl.settings import Budget
from swarmboard.marl.team import RULED_OUT, Choose, Team

MIXED, HYPER = 32, 64
BATCH, UPDATES, TARGET_EVERY, TRACE = 32, 2, 50, 0.6
"""Each stretch that is gathered is followed by so many updates, on a batch of so many stretches."""
LEAST_EPSILON, EXPLORING = 0.05, 0.1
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
    episodes, temperature, longest_gradient = 32, 0.01, 10

    def __init__(self, team: Team, budget: Budget, random: np.random.Generator, agents: int) -> None:
        super().__init__(team, budget, random)
        self.mixer = Mixer(agents)
        self.old_team, self.old_mixer = frozen(team), frozen(self.mixer)

    def update(self, collector: Collector, progress: float) -> int:
        stretch = collector.collect(self._explorer(max(LEAST_EPSILON, 1 - progress / EXPLORING)))
        collector.replay.add(stretch)
        for _ in range(UPDATES):
            batch = collector.replay.sample(BATCH, self.random)
            self.descend(self._losses(batch), batch.live[:-1], progress)
            self.renew_targets(TARGET_EVERY, (self.team, self.old_team), (self.mixer, self.old_mixer))
        return stretch.steps

    def _losses(self, batch: Stretch) -> Tensor:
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
            actions: Array = np.where(self.random.random(len(values)) < epsilon, at_random, values.argmax(axis=-1))
            return actions

        return choose


def _values(team: Team, batch: Stretch) -> Tensor:
    thoughts, _ = team.recall(batch.observation, batch.hidden[0])
    return team.scores(thoughts, batch.allowed, batch.position, batch.edges, np.zeros_like(batch.level))
