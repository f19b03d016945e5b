"""The composite graph of a tree agent and a reflection agent (Zhuge et al., 2024), and how one graph is run."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from typing import Annotated

from pydantic import Field, PositiveInt

from swarmboard.harness.contracts import Problem
from swarmboard.harness.errors import Overflow
from swarmboard.harness.hashing import digest
from swarmboard.harness.models.handle import Model
from swarmboard.harness.models.meter import Branch
from swarmboard.systems.swarm.nodes import Operation, Thought, branch, collect, greedy, reflect
from swarmboard.thoughts import pick

OUT = "OUT"
Edge = tuple[str, str]
Graph = tuple[Edge, ...]
"""The optional edges that were kept, in the order of `Swarm.candidates`."""


@dataclass(frozen=True)
class Shape:
    tree_depth: Annotated[int, Field(gt=0, le=20)] = 4
    branches: PositiveInt = 2
    iterations: Annotated[int, Field(gt=0, le=20)] = 2
    """Greedy nodes on each side of the reflection."""
    max_inputs: PositiveInt = 8


class Swarm:
    """By default T1 > T2 > T3 > T4 > TF and G1 > G2 > R > G3 > G4 > GF, which both feed OUT: 12 nodes."""

    def __init__(self, shape: Shape) -> None:
        before, after = range(1, shape.iterations + 1), range(shape.iterations + 1, 2 * shape.iterations + 1)
        expand = partial(branch, branches=shape.branches)
        tree: dict[str, Operation] = {**{f"T{n + 1}": expand for n in range(shape.tree_depth)}, "TF": collect}
        reflection: dict[str, Operation] = {
            **{f"G{n}": greedy for n in before},
            "R": reflect,
            **{f"G{n}": greedy for n in after},
            "GF": collect,
        }
        self.operations = tree | reflection
        self.sources = {"T1", "G1"}
        self.fixed: list[Edge] = [*pairwise([*tree, OUT]), *pairwise([*reflection, OUT])]
        self.candidates: list[Edge] = [
            *product(tree, reflection),
            *product(reflection, tree),
            *((node, OUT) for node in self.operations if (node, OUT) not in self.fixed),
        ]
        self._max_inputs = shape.max_inputs

    async def run(self, graph: Graph, problem: Problem, model: Model) -> str:
        """Every node starts when its parents end. Its path is its name, so all graphs draw the same samples."""
        edges = [*self.fixed, *graph]
        running: dict[str, Branch[list[Thought]]] = {}

        async def incoming(node: str) -> list[Thought]:
            thoughts = [Thought(problem.start())] if node in self.sources else []
            for parent in (parent for parent, child in edges if child == node):
                thoughts += await running[parent]
            return thoughts

        async def operate(node: str, thought: Thought) -> list[Thought]:
            try:
                return await self.operations[node](problem, model, thought)
            except Overflow:  # one thought grown too long must not cost the answers of the others
                return [thought]

        async def visit(node: str) -> list[Thought]:
            inputs = _first_distinct(problem, await incoming(node), self._max_inputs)
            work = (operate(node, thought) for thought in inputs.values())
            return [thought for emitted in await model.gather(*work, names=inputs) for thought in emitted]

        running |= {node: model.start(node, visit(node)) for node in self.operations}
        return await pick(problem, [(thought.state, thought.value) for thought in await incoming(OUT)])


def describe(graph: Graph) -> str:
    return " ".join(f"{parent}>{child}" for parent, child in sorted(graph)) or "none"


def _first_distinct(problem: Problem, thoughts: Iterable[Thought], most: int) -> dict[str, Thought]:
    """By a name that depends on the thought and not on its place, which differs from graph to graph."""
    distinct: dict[str, Thought] = {}
    for thought in thoughts:
        distinct.setdefault(digest(problem.key(thought.state), thought.state.reply, thought.hint)[:8], thought)
    return dict(list(distinct.items())[:most])
