"""DynaSwarm (Leong and Wu, 2025): learn K graphs by actor-critic, and a selector that picks one for each item."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from pydantic import PositiveInt

import swarmboard as sb
from swarmboard.harness.contracts import NO_MODEL
from swarmboard.harness.errors import say
from swarmboard.systems.selector import (
    Example,
    FineTuning,
    LossSettings,
    Selector,
    TrainingSet,
    fit_selector,
    selector_scores,
)
from swarmboard.systems.swarm.agents import AgentFactory, SwarmShape, team
from swarmboard.systems.swarm.effort import effort
from swarmboard.systems.swarm.graph import Graph, Swarm, describe
from swarmboard.systems.swarm.learning import EdgeSearch, SearchResult, find_graphs, try_solvers


@dataclass(frozen=True)
class TrainingResult:
    """What DynaSwarm's training saves in the run folder."""

    findings: SearchResult
    """The history of the search for edges, and every graph that it tried on dev."""
    graphs: list[Graph]
    """The top K graphs, the best on dev first."""
    train_scores: list[list[float]]
    """For each training item, the score of each graph."""
    tied_items: int
    """Number of training items on which all graphs score the same. The selector is not trained on those."""
    selector: Selector | None
    """The trained selector. It is None if none was asked for, or if no training item told the graphs apart."""


async def fit(
    training: sb.Training,
    k: PositiveInt = 4,
    agents: AgentFactory = team,
    shape: SwarmShape = SwarmShape(),
    search: EdgeSearch = EdgeSearch(),
    tuning: FineTuning = FineTuning(),
    loss: LossSettings = LossSettings(),
) -> TrainingResult:
    """Learn K graphs, and then a selector among them.

    Args:
        k: Number of graphs that the selector chooses among.
    """
    swarm, selects = Swarm(shape, agents, training.team_sizes["panel"]), tuning.selector != NO_MODEL
    train, dev = training.train[: search.train_items], training.dev[: search.dev_items]

    # Stage 1: learn the edges, and keep the K graphs that do best on dev.
    findings = await find_graphs(swarm, training, search, wanted=k, later=selects * k * len(train))
    top = findings.candidates[:k]
    graphs = [candidate.graph for candidate in top]
    if not selects:
        return TrainingResult(findings, graphs[:1], [], 0, None)
    if len(graphs) < k:
        say(f"dynaswarm, seed {training.seed}: only {len(graphs)} distinct graph(s) were found, so K is not {k}.")

    # Stage 2: score those graphs on every training item, and fine-tune the selector to rank them.
    training.report("top graphs on train", trials=len(graphs) * len(train), rounds=1)
    trials = await try_solvers(training, [swarm.solver(graph) for graph in graphs], train)
    examples = Example.from_scores(train, [[trial.score for trial in own] for own in trials])
    held_out = Example.from_scores(dev, [candidate.dev_scores for candidate in top])

    if informative := [example for example in examples if not example.is_tie]:
        selector = await fit_selector(
            training, tuning, TrainingSet([*map(describe, graphs)], informative, held_out, [loss])
        )
    else:
        selector = None
        say(f"dynaswarm, seed {training.seed}: the graphs tie on every training item, so the best on dev is used.")
    return TrainingResult(findings, graphs, [each.scores for each in examples], len(train) - len(informative), selector)


async def solve(
    problem: sb.Problem,
    model: sb.Model,
    trained: sb.Trained[TrainingResult],
    fall_back: bool = False,
    controls: bool = True,
    agents: AgentFactory = team,
    shape: SwarmShape = SwarmShape(),
    tuning: FineTuning = FineTuning(),
    panel: Sequence[sb.Model] = (),
) -> str:
    """A swarm whose edges are learned by actor-critic; a LoRA selector picks one of K graphs for each item.

    Args:
        fall_back: Whether to use the best single graph for every item if it beat the selector on dev.
        controls: Whether to run the other graphs on each test item too, uncharged, to report what the selector gains.
        panel: Further models. With them, the swarm has one voter for each model, and learns whose votes count.
    """
    graphs, selector = trained.artifact.graphs, trained.artifact.selector
    best_fixed = trained.artifact.findings.candidates[0].dev_score
    if selector is None or (fall_back and selector.dev_score < best_fixed):
        chosen, by = 0, "dev"
    else:
        texts = [describe(graph) for graph in graphs]
        scores = await selector_scores(model, tuning, selector, trained.weights, problem.question, texts)
        chosen, by = scores.index(max(scores)), "selector"
    swarm = Swarm(shape, agents, len(panel))
    solvers = [partial(swarm.run, graph) for graph in graphs]
    model.note(graph=chosen, chosen_by=by)
    if controls and len(solvers) > 1:
        model.compare(solvers, chosen)
    return await solvers[chosen](problem, model, panel)


DYNASWARM = sb.system(solve, name="dynaswarm", version=3, fit=fit, kind="swarm", effort=effort, repeats=True)

# These variants are the ablations of the paper's Table 4.
REINFORCE = DYNASWARM.variant("dynaswarm-1", baseline="none")
NO_SELECTOR = DYNASWARM.variant("dynaswarm-2", selector=NO_MODEL)
EIGHT_GRAPHS = DYNASWARM.variant("dynaswarm-3", k=8)
TWO_GRAPHS = DYNASWARM.variant("dynaswarm-4", k=2)
UNWEIGHTED = DYNASWARM.variant("dynaswarm-5", weights="equal")
