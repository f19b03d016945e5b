"""Read the parts of a swarm's saved training result that plots and the viewer show."""

from functools import cached_property
from itertools import pairwise

from pydantic import AliasChoices, AliasPath, BaseModel, Field

from swarmboard.harness.storage.format import Number, Run, Score

Graph = list[tuple[str, str]]
"""A graph's edges, each as the names of its parent and child nodes."""
OUT = "OUT"
"""The name of the node that picks a swarm's answer."""
SWARMS = {"gptswarm", "dynaswarm", "dynaswarm-frugal", *(f"dynaswarm-{number}" for number in range(1, 6))}


def _in_findings(name: str) -> AliasChoices:
    """Accept a field either under `findings`, as DynaSwarm saves it, or at the top level, as GPTSwarm does."""
    return AliasChoices(AliasPath("findings", name), name)


class _Candidate(BaseModel):
    """A graph that the search found, with its scores on the dev split."""

    graph: Graph
    dev_scores: list[Score] = Field(min_length=1)


class _Epoch(BaseModel):
    """The selector's losses in one epoch of training."""

    train_loss: Number | None
    dev_loss: Number | None


class Swarm(BaseModel):
    """The training result of DynaSwarm or GPTSwarm. GPTSwarm's has no selector and no `graphs`."""

    edges: list[str] = Field(validation_alias=_in_findings("edges"))
    rewards: list[Number] = Field(validation_alias=_in_findings("rewards"))
    candidates: list[_Candidate] = Field(validation_alias=_in_findings("candidates"), min_length=1)
    chains: list[list[str]] = Field([], validation_alias=_in_findings("chains"))
    graphs: list[Graph] = []
    epochs: list[_Epoch] = Field([], validation_alias=AliasPath("selector", "epochs"))

    @property
    def used(self) -> list[_Candidate]:
        """The candidates that the system runs: DynaSwarm's graphs, or GPTSwarm's single best one."""
        return self.candidates[: len(self.graphs) or 1]

    @cached_property
    def agents(self) -> list[list[str]]:
        """Each agent's chain of nodes. Where a run has not saved them, they follow from the optional edges."""
        if self.chains:
            return list(filter(None, self.chains))
        optional, chains = set(self.edges), list[list[str]]()
        for node in dict.fromkeys(edge.partition(">")[0] for edge in self.edges):
            if not chains or f"{chains[-1][-1]}>{node}" in optional:
                chains.append([])
            chains[-1].append(node)
        return [[*chains[0], "last"]] if len(chains) == 1 else chains  # no optional edge names a lone agent's last node

    @property
    def fixed(self) -> Graph:
        """The edges that every graph has: along each chain, and from its end to the output unless that is optional."""
        chains = ([*chain, *[OUT] * (f"{chain[-1]}>{OUT}" not in self.edges)] for chain in self.agents)
        return [edge for chain in chains for edge in pairwise(chain)]


def swarms_of(run: Run) -> dict[tuple[int, int], Swarm]:
    """Return a run's swarms by seed and fold. The result is empty if its system is not a swarm."""
    return {(each.seed, each.fold): swarm for each in run.trainings() if (swarm := run.artifact(each, Swarm, SWARMS))}
