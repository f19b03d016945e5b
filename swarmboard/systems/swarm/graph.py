"""The composite graph of several agents (Zhuge et al., 2024), and how one graph is run."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import pairwise, permutations, product

import swarmboard as sb
from swarmboard.harness.contracts import NamedSolver
from swarmboard.harness.models.meter import Branch
from swarmboard.harness.util.hashing import digest
from swarmboard.systems.swarm.agents import AgentFactory, SwarmShape, adversary, team, voter
from swarmboard.systems.swarm.nodes import Thought
from swarmboard.thoughts import pick

OUT = "OUT"
"""The name of the output node, which picks the swarm's answer without calling a model."""
Edge = tuple[str, str]
"""The names of a parent node and its child."""
Graph = tuple[Edge, ...]
"""The optional edges that a graph has, in the order of `Swarm.candidates`."""


class Swarm:
    """The nodes of some agents, the `fixed` edges within each agent, and the `candidates` for optional edges.

    The default swarm has 12 nodes: the chains T1 > T2 > T3 > T4 > TF and G1 > G2 > R > G3 > G4 > GF, and OUT.

    With a `panel` of further models, the first agent runs on the backbone and each later one on the next of those. The
    default swarm then has one voter for each model instead: V0, V1 and so on. Adversaries, if the shape has any, come
    last, run on the backbone, and are called A0, A1 and so on.
    """

    def __init__(self, shape: SwarmShape, agents: AgentFactory = team, panel: int = 0) -> None:
        voters = [voter(number) for number in range(panel + 1)] if panel and agents is team else []
        self.voters = [node for agent in voters for node in agent.nodes]
        members = voters or agents(shape)
        if panel >= len(members):
            raise sb.BadInput(f"The swarm has {len(members)} agent(s), but is given {panel + 1} models.")
        members += map(adversary, range(shape.adversaries))
        self.chains = [list(agent.nodes) for agent in members]
        self._models = {node: number * (number <= panel) for number, chain in enumerate(self.chains) for node in chain}
        self.nodes = {name: node for agent in members for name, node in agent.nodes.items()}
        self.sources = {next(iter(agent.nodes)) for agent in members}
        self.fixed: list[Edge] = [
            edge for agent in members for edge in pairwise([*agent.nodes, *[OUT] * agent.feeds_output])
        ]
        self.candidates: list[Edge] = [
            *(
                edge
                for one, other in permutations(members, 2)
                if other.listens
                for edge in product(one.nodes, other.nodes)
            ),
            *((node, OUT) for node in self.nodes if (node, OUT) not in self.fixed),
        ]
        self._max_inputs = shape.max_inputs

    def solver(self, graph: Graph) -> NamedSolver:
        """Return the solver that runs a graph, for a trial in training."""
        return NamedSolver((self.chains, graph), partial(self.run, graph))

    async def run(self, graph: Graph, problem: sb.Problem, model: sb.Model, panel: Sequence[sb.Model] = ()) -> str:
        """Solve a problem with the fixed edges and those of `graph`. Each node starts when its parents have ended.

        A node's seeds depend on its name and not on the graph, so all graphs are compared on the same samples.
        """
        edges = [*self.fixed, *graph]
        running: dict[str, Branch[list[Thought]]] = {}

        async def incoming(node: str) -> list[Thought]:
            thoughts = [Thought(problem.start())] if node in self.sources else []
            for parent in (parent for parent, child in edges if child == node):
                thoughts += await running[parent]
            return thoughts

        async def visit(node: str) -> list[Thought]:
            inputs = _first_distinct(problem, await incoming(node), self._max_inputs)
            return await self.nodes[node](problem, (model, *panel)[self._models[node]], inputs)

        needed = ancestors(OUT, edges)  # other nodes cannot change the answer, so they are neither run nor paid for
        running |= {node: model.start(node, visit(node)) for node in self.nodes if node in needed}
        return await pick(problem, [(thought.state, thought.value) for thought in await incoming(OUT)])


def describe(graph: Graph) -> str:
    """Write a graph's edges as text, such as "G1>T2 R>OUT". This is what the selector reads."""
    return " ".join(f"{parent}>{child}" for parent, child in sorted(graph)) or "none"


def ancestors(end: str, edges: list[Edge]) -> set[str]:
    """Return the node `end` and every node that has a path to it."""
    reached = {end}
    while further := {parent for parent, child in edges if child in reached} - reached:
        reached |= further
    return reached


def _first_distinct(problem: sb.Problem, thoughts: Iterable[Thought], limit: int) -> dict[str, Thought]:
    """Return the first `limit` distinct thoughts.

    Each is named by its content, because the name goes into seeds and its position differs from graph to graph.
    """
    distinct: dict[str, Thought] = {}
    for thought in thoughts:
        distinct.setdefault(digest(problem.key(thought.state), thought.state.reply, thought.hint)[:8], thought)
    return dict(list(distinct.items())[:limit])
