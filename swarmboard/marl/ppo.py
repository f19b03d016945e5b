"""PPO with a centralised critic: the one loop of MAPPO, GCS and LGC-MARL, which differ in their team's graph."""

import numpy as np
import torch
from torch import Tensor, nn

from swarmboard.embodied.grid import Array
from swarmboard.marl.learner import Critic, Learner, chosen, lambda_returns
from swarmboard.marl.rollouts import Collector, Stretch
from swarmboard.marl.settings import Budget, Clipping
from swarmboard.marl.team import Team, sampler

CLIP, MINIBATCHES, HUBER, SCALE_MEMORY = 0.2, 4, 10.0, 0.99


class Ppo(Learner):
    scale: Tensor
    """The running mean square of the returns, and the weight behind it. A written reward may be of any size."""

    def __init__(self, team: Team, budget: Budget, random: np.random.Generator, clipping: Clipping) -> None:
        super().__init__(team, budget, random)
        self.clipping, self.critic = clipping, Critic(1)
        self.register_buffer("scale", torch.full((2,), 1e-5))

    def update(self, collector: Collector, progress: float) -> int:
        stretch = collector.collect(sampler(self.random))
        returns, advantages = self._estimate(stretch)
        played = stretch.played
        with torch.no_grad():
            before = chosen(self._log_policy(played), played.actions)
        for _ in range(self.clipping.epochs):
            for rows in np.array_split(self.random.permutation(played.live.shape[1]), MINIBATCHES):
                batch, advantage = played.episodes(rows), torch.from_numpy(advantages[:, rows])
                log_policy = self._log_policy(batch)
                gain = clipped_gain(chosen(log_policy, batch.actions) - before[:, rows], advantage)
                entropy = -(log_policy.exp() * log_policy).sum(dim=-1)
                target = torch.from_numpy(returns[:, rows])
                error = nn.functional.huber_loss(self._value(batch), target, reduction="none", delta=HUBER)
                losses = error - gain - self.clipping.entropy * (1 - progress) * entropy
                self.descend(losses.mean(dim=-1) + self.graph_loss(batch, advantage), batch.live, progress)
        return stretch.steps

    def graph_loss(self, batch: Stretch, advantage: Tensor) -> Tensor:
        """By tick and episode, for a team that learns its graph."""
        return torch.zeros(())

    @torch.no_grad()
    def _estimate(self, stretch: Stretch) -> tuple[Array, Array]:
        """Returns and advantages, both normalised."""
        values, live = self._value(stretch).numpy() * self._size(), stretch.live[:-1]
        returns = lambda_returns(stretch.rewards, values, stretch.live, self.budget.gamma, self.clipping.trace)
        self.scale.lerp_(torch.tensor([float(np.square(returns[live]).mean()), 1]), 1 - SCALE_MEMORY)
        advantages = returns - values[:-1]
        return returns / self._size(), (advantages - advantages[live].mean()) / (advantages[live].std() + 1e-6)

    def _size(self) -> float:
        return float((self.scale[0] / self.scale[1]).sqrt()) + 1e-6

    def _value(self, batch: Stretch) -> Tensor:
        value: Tensor = self.critic.judge(self.critic.see(batch.observation, batch.state))
        return value[..., 0]

    def _log_policy(self, batch: Stretch) -> Tensor:
        thoughts, _ = self.team.recall(batch.observation, batch.hidden[0])
        return self.team.scores(thoughts, batch.allowed, batch.position, batch.edges, batch.actions).log_softmax(-1)


def clipped_gain(log_ratio: Tensor, advantage: Tensor) -> Tensor:
    ratio = log_ratio.exp()
    return torch.minimum(ratio * advantage, ratio.clamp(1 - CLIP, 1 + CLIP) * advantage)
