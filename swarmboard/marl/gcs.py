"""The learner of GCS (Ruan et al., 2022): PPO for a policy that also learns to generate its agents' graph."""

import numpy as np
import torch
from torch import Tensor, nn

from swarmboard.embodied.graphs import Graph, acyclic
from swarmboard.embodied.grid import Array, View
from swarmboard.embodied.observations import OBSERVATION_SIZE
from swarmboard.embodied.state import MOST_AGENTS
from swarmboard.marl.policy import HIDDEN_SIZE, Policy
from swarmboard.marl.ppo import Ppo
from swarmboard.marl.rollouts import Rollout

ENCODER_SIZE, ATTENTION_LAYERS, CYCLE_PENALTY = 32, 2, 0.1


class GcsPolicy(Policy):
    """A `Policy` with a graph generator, which samples at each tick which agents act before which.

    Example:
        >>> isinstance(GcsPolicy(), Policy)
        True
    """

    def __init__(self) -> None:
        super().__init__()
        self.read, self.identity = nn.Linear(OBSERVATION_SIZE, ENCODER_SIZE), nn.Embedding(MOST_AGENTS, ENCODER_SIZE)
        self.attend = nn.Sequential(*(_Attention() for _ in range(ATTENTION_LAYERS)))
        self.as_parent, self.as_child = nn.Linear(ENCODER_SIZE, HIDDEN_SIZE), nn.Linear(ENCODER_SIZE, HIDDEN_SIZE)
        self.link = nn.Linear(HIDDEN_SIZE, 1)

    def edge_logits(self, observation: Array) -> Tensor:
        """Return the logit of every edge; the entry [..., j, i] is for the edge from agent j to agent i.

        The generator needs no other input, because an observation holds the agent's last action.
        """
        agents = self.attend(self.read(torch.from_numpy(observation)) + self.identity.weight[: observation.shape[-2]])
        pairs = self.as_parent(agents)[..., :, None, :] + self.as_child(agents)[..., None, :, :]
        logits: Tensor = self.link(pairs.relu())[..., 0]
        return logits

    @torch.no_grad()
    def graph(self, view: View, random: np.random.Generator) -> Graph:
        """Sample each edge from the generator, and drop those that would close a cycle."""
        probability = self.edge_logits(view.observation).sigmoid().numpy()
        return acyclic((random.random(probability.shape) < probability) & ~np.eye(probability.shape[-1], dtype=bool))


class _Attention(nn.Module):
    """One layer of single-head self-attention over the agents, with a residual connection and layer norm."""

    def __init__(self) -> None:
        super().__init__()
        self.project, self.normalise = nn.Linear(ENCODER_SIZE, 3 * ENCODER_SIZE), nn.LayerNorm(ENCODER_SIZE)

    def forward(self, agents: Tensor) -> Tensor:
        query, key, value = self.project(agents).chunk(3, dim=-1)
        attended: Tensor = self.normalise(agents + (query @ key.mT / ENCODER_SIZE**0.5).softmax(dim=-1) @ value)
        return attended


class Gcs(Ppo):
    """The learner of GCS: `Ppo` with a further loss that trains the graph generator of a `GcsPolicy`.

    Args:
        policy: The `GcsPolicy` to train.
        settings: The options that all learners share.
        random: The source of all the learner's randomness.
        ppo: The options of PPO.

    Example:
        >>> from swarmboard import marl
        >>> def make_learner(random):
        ...     return marl.Gcs(marl.GcsPolicy(), marl.TrainingSettings(), random, marl.PpoSettings())
    """

    policy: GcsPolicy

    def graph_loss(self, batch: Rollout, advantage: Tensor) -> Tensor:
        """Return the policy-gradient loss of the edges that were sampled, plus a penalty on the weight of cycles."""
        logits = self.policy.edge_logits(batch.observation)
        off_diagonal = 1 - torch.eye(logits.shape[-1])
        drawn = torch.from_numpy(batch.wished).float()
        edge_loss = nn.functional.binary_cross_entropy_with_logits(logits, drawn, reduction="none") * off_diagonal
        policy_loss = edge_loss.sum(dim=(-2, -1)) * advantage.mean(dim=-1)
        return policy_loss + CYCLE_PENALTY * cycles(logits.sigmoid() * off_diagonal)


def cycles(weights: Tensor) -> Tensor:
    """Return tr((I + W*W / n) ** n) - n for the edge weights W, which is zero only if the graph has no cycle."""
    agents = weights.shape[-1]
    walks: Tensor = torch.linalg.matrix_power(torch.eye(agents) + weights.square() / agents, agents)
    return walks.diagonal(dim1=-2, dim2=-1).sum(dim=-1) - agents
