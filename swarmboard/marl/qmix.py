"""The learner of QMIX (Rashid et al., 2018): Q-learning of a team value that is monotonic in each agent's value."""

import numpy as np
import torch
from torch import Tensor, nn

from swarmboard.embodied.grid import Array
from swarmboard.embodied.observations import STATE_SIZE
from swarmboard.marl.learner import Learner, at_actions, lambda_returns, target_network
from swarmboard.marl.policy import MASKED, ChooseActions, Policy
from swarmboard.marl.rollouts import Collector, Rollout
from swarmboard.marl.settings import TrainingSettings

MIXER_SIZE, HYPERNET_SIZE = 32, 64
BATCH, UPDATES = 32, 2
"""Each rollout is followed by `UPDATES` gradient steps, each on `BATCH` sequences from the replay buffer."""
TARGET_EVERY = 50
"""Gradient steps between updates of the target networks."""
TD_LAMBDA = 0.6
FINAL_EPSILON, EXPLORATION_FRACTION = 0.05, 0.1
"""Epsilon falls from 1 towards 0 over this fraction of the training, and stays at `FINAL_EPSILON` once it is there."""


class Mixer(nn.Module):
    """The mixing network. Hypernetworks make its weights from the state; absolute values keep it monotonic."""

    def __init__(self, agents: int) -> None:
        super().__init__()

        def hyper(outputs: int, width: int = HYPERNET_SIZE) -> nn.Module:
            return nn.Sequential(nn.Linear(STATE_SIZE, width), nn.ReLU(), nn.Linear(width, outputs))

        self.first, self.first_bias = hyper(agents * MIXER_SIZE), nn.Linear(STATE_SIZE, MIXER_SIZE)
        self.second, self.second_bias = hyper(MIXER_SIZE), hyper(1, MIXER_SIZE)

    def forward(self, values: Tensor, state: Tensor) -> Tensor:
        weights = self.first(state).abs().unflatten(-1, (-1, MIXER_SIZE))
        mixed = nn.functional.elu((values[..., None] * weights).sum(dim=-2) + self.first_bias(state))
        total: Tensor = (mixed * self.second(state).abs()).sum(dim=-1) + self.second_bias(state)[..., 0]
        return total


class Qmix(Learner):
    """The learner of QMIX. It treats the policy's scores as action values, and explores epsilon-greedily.

    Args:
        policy: The network to train, which all agents share.
        settings: The options that all learners share.
        random: The source of all the learner's randomness.
        agents: The size of the team, which the mixing network is built for.

    Example:
        >>> from swarmboard import marl
        >>> def make_learner(random):
        ...     return marl.Qmix(marl.Policy(), marl.TrainingSettings(), random, agents=4)
    """

    num_envs, temperature, max_grad_norm = 32, 0.01, 10

    def __init__(self, policy: Policy, settings: TrainingSettings, random: np.random.Generator, agents: int) -> None:
        super().__init__(policy, settings, random)
        self.mixer = Mixer(agents)
        self.target_policy, self.target_mixer = target_network(policy), target_network(self.mixer)

    def update(self, collector: Collector, progress: float) -> int:
        """Add an epsilon-greedy rollout to the replay buffer, and learn from batches sampled from that."""
        rollout = collector.collect(self._epsilon_greedy(max(FINAL_EPSILON, 1 - progress / EXPLORATION_FRACTION)))
        collector.replay.add(rollout)
        for _ in range(UPDATES):
            batch = collector.replay.sample(BATCH, self.random)
            self.gradient_step(self._losses(batch), batch.live[:-1], progress)
            self.update_targets(TARGET_EVERY, (self.policy, self.target_policy), (self.mixer, self.target_mixer))
        return rollout.steps

    def _losses(self, batch: Rollout) -> Tensor:
        """Return the squared errors of double Q-learning on the team's reward, with lambda-returns as targets."""
        values, state = _values(self.policy, batch), torch.from_numpy(batch.state)
        with torch.no_grad():
            target_values = self.target_mixer(
                at_actions(_values(self.target_policy, batch), values.argmax(dim=-1).numpy()), state
            )
        rewards = batch.rewards.sum(axis=-1, keepdims=True)
        returns = lambda_returns(rewards, target_values.numpy()[..., None], batch.live, self.settings.gamma, TD_LAMBDA)
        target = torch.from_numpy(returns[..., 0])
        error: Tensor = self.mixer(at_actions(values[:-1], batch.actions), state[:-1]) - target
        return error.square()

    def _epsilon_greedy(self, epsilon: float) -> ChooseActions:
        def choose(values: Array) -> Array:
            at_random = (self.random.random(values.shape) * (values > MASKED)).argmax(axis=-1)
            actions: Array = np.where(self.random.random(len(values)) < epsilon, at_random, values.argmax(axis=-1))
            return actions

        return choose


def _values(policy: Policy, batch: Rollout) -> Tensor:
    """Return each agent's value of every action, at each tick of the batch."""
    embeddings, _ = policy.encode_steps(batch.observation, batch.hidden[0])
    return policy.scores(embeddings, batch.allowed, batch.position, batch.edges, np.zeros_like(batch.level))
