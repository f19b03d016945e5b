"""GPTSwarm (Zhuge et al., 2024): learn the edges by REINFORCE, then use one graph for every item."""

from collections.abc import Sequence

import swarmboard as sb
from swarmboard.systems.swarm.agents import AgentFactory, SwarmShape, team
from swarmboard.systems.swarm.effort import effort
from swarmboard.systems.swarm.graph import Swarm
from swarmboard.systems.swarm.learning import EdgeSearch, SearchResult, find_graphs


async def fit(
    training: sb.Training,
    agents: AgentFactory = team,
    shape: SwarmShape = SwarmShape(),
    search: EdgeSearch = EdgeSearch(baseline="none"),
) -> SearchResult:
    """Learn the edge probabilities, and rank the graphs that they give on the dev items."""
    return await find_graphs(Swarm(shape, agents, training.team_sizes["panel"]), training, search, wanted=1)


async def solve(
    problem: sb.Problem,
    model: sb.Model,
    trained: sb.Trained[SearchResult],
    agents: AgentFactory = team,
    shape: SwarmShape = SwarmShape(),
    panel: Sequence[sb.Model] = (),
) -> str:
    """A swarm whose edges are learned by REINFORCE; the best graph on dev answers every item.

    Args:
        panel: Further models. With them, the swarm has one voter for each model, and learns whose votes count.
    """
    return await Swarm(shape, agents, len(panel)).run(trained.artifact.candidates[0].graph, problem, model, panel)


GPTSWARM = sb.system(solve, name="gptswarm", version=3, fit=fit, kind="swarm", effort=effort, repeats=True)
