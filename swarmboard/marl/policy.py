"""The recurrent policy network that all agents share, and how they choose their actions in the order of a graph."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from swarmboard.embodied.graphs import NEAR, Graph, no_edges
from swarmboard.embodied.grid import Array, View
from swarmboard.embodied.observations import OBSERVATION_SIZE
from swarmboard.embodied.state import ACTIONS

WEIGHTS = "team.safetensors"
"""The name of the file in which a training saves the policy's weights."""
HIDDEN_SIZE = 64
MASKED = -1e9
"""The score of an action that is not allowed."""
ChooseActions = Callable[[Array], Array]
"""A function that takes one row of action scores for each agent, and returns each agent's action."""


class Messages(nn.Module):
    """Tells an agent what others do, by adding to its embedding a learned vector for each of them.

    The vector depends on the other's action and on where it stands relative to the agent. The vectors are summed, so
    the same weights serve a team of any size.
    """

    SIDE = 2 * NEAR + 1
    GAIN = 4  # each entry of the table is seldom used, and would learn too slowly without this factor

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.zeros(self.SIDE**2 * len(ACTIONS), HIDDEN_SIZE))

    def forward(self, embeddings: Tensor, position: Array, edges: Array, actions: Array) -> Tensor:
        *where, sender, receiver = np.nonzero(edges)
        x, z = (position[*where, sender] - position[*where, receiver]).clip(-NEAR, NEAR).T + NEAR
        entries = torch.from_numpy((z * self.SIDE + x) * len(ACTIONS) + actions[*where, sender])
        rows = torch.from_numpy(np.ravel_multi_index((*where, receiver), actions.shape))
        heard = embeddings.flatten(0, -2).index_add(0, rows, self.table.index_select(0, entries), alpha=self.GAIN)
        return heard.view_as(embeddings)


class Policy(nn.Module):
    """The network that all agents share: an encoder, a GRU, and a head that scores each action.

    The scores are logits or action values, depending on the learner. Here all agents act at once. A subclass that
    overrides `graph` lets them act in order, each seeing its parents' actions. The names of the layers are the keys of
    saved weights, and must not change.

    Example:
        >>> from swarmboard import marl
        >>> [name for name, layer in marl.Policy().named_children()]
        ['encode', 'memory', 'think', 'hear', 'score']
    """

    def __init__(self) -> None:
        super().__init__()
        self.encode, self.memory = linear(OBSERVATION_SIZE, HIDDEN_SIZE), nn.GRU(HIDDEN_SIZE, HIDDEN_SIZE)
        self.think, self.hear = linear(2 * HIDDEN_SIZE, HIDDEN_SIZE), Messages()
        self.score = linear(HIDDEN_SIZE, len(ACTIONS), gain=0.01)

    def graph(self, view: View, random: np.random.Generator) -> Graph:
        """Return the graph of who acts before whom at this tick, for each episode. This one has no edges."""
        return no_edges(*view.rank.shape)

    def encode_steps(self, observations: Array, hidden: Array) -> tuple[Tensor, Array]:
        """Run the encoder and the GRU over some ticks. Return each agent's embeddings and its last hidden state."""
        seen = self.encode(torch.from_numpy(observations).flatten(1, 2)).relu()
        remembered, last = self.memory(seen, torch.from_numpy(hidden).view(1, -1, HIDDEN_SIZE))
        embeddings = self.think(torch.cat([seen, remembered], dim=-1))
        return embeddings.view(*observations.shape[:-1], HIDDEN_SIZE), last.detach().numpy().reshape(hidden.shape)

    def scores(self, embeddings: Tensor, allowed: Array, position: Array, edges: Array, actions: Array) -> Tensor:
        """Score every action of each agent, given the `actions` of its parents in `edges`."""
        scores: Tensor = self.score(self.hear(embeddings, position, edges, actions).relu())
        return scores.masked_fill(torch.from_numpy(~allowed), MASKED)

    @torch.no_grad()
    def decide(
        self, embeddings: Tensor, allowed: Array, position: Array, edges: Array, level: Array, choose: ChooseActions
    ) -> Array:
        """Choose a joint action for each episode, parents first. Only the head is run again for each level."""
        actions = np.zeros(level.shape, np.int64)
        for now in (level == each for each in range(level.max() + 1)):
            rows = now.any(axis=-1)
            own = torch.from_numpy(embeddings.detach().numpy()[rows])
            scores = self.scores(own, allowed[rows], position[rows], edges[rows] & now[rows][:, None], actions[rows])
            actions[now] = choose(scores.numpy()[now[rows]])
        return actions

    @torch.no_grad()
    def act(self, view: View, hidden: Array, graph: Graph, choose: ChooseActions) -> tuple[Array, Array]:
        """Choose the joint actions of one tick, and return them with the new hidden state."""
        embeddings, hidden = self.encode_steps(view.observation[None], hidden)
        return self.decide(embeddings[0], view.allowed, view.position, graph.edges, graph.level, choose), hidden


def linear(inputs: int, outputs: int, gain: float = 2**0.5) -> nn.Linear:
    """Make a linear layer with orthogonal weights and zero biases."""
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


def initial_hidden(episodes: int, agents: int) -> Array:
    """Return the GRU's hidden state at the start of an episode."""
    return np.zeros((episodes, agents, HIDDEN_SIZE), np.float32)


def sampler(random: np.random.Generator, temperature: float = 1) -> ChooseActions:
    """Return a function that samples actions from the softmax of their scores, by the Gumbel-max trick."""
    return lambda scores: (scores + temperature * random.gumbel(size=scores.shape)).argmax(axis=-1)


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit torch to one thread.

    These small networks gain nothing from more, and their results then do not depend on the number of cores.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
