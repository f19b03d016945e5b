"""DynaSwarm (Leong and Wu, 2025): learn K graphs by actor-critic, and a selector that picks one for each item."""

from dataclasses import dataclass

from pydantic import PositiveInt

from swarmboard.harness.contracts import Problem, System, Trained, Training
from swarmboard.harness.errors import say
from swarmboard.harness.models.handle import Model
from swarmboard.systems.selection import Example, Selector, Tuning, fit_selector, selector_scores
from swarmboard.systems.swarm.graph import Graph, Shape, Swarm, describe
from swarmboard.systems.swarm.learning import Findings, Search, find_graphs, try_graphs


@dataclass(frozen=True)
class Learned:
    findings: Findings
    graphs: list[Graph]
    """The top K, worst on dev first: the loss breaks ties in favour of later graphs."""
    train_scores: list[list[float]]
    """For each training item, the score of each graph."""
    tied_items: int
    selector: Selector | None
    """None if no training item told the graphs apart."""


async def fit(
    training: Training,
    k: PositiveInt = 4,
    shape: Shape = Shape(),
    search: Search = Search(),
    tuning: Tuning = Tuning(),
) -> Learned:
    swarm = Swarm(shape)
    train, dev = training.train[: search.train_items], training.dev[: search.dev_items]

    findings = await find_graphs(swarm, training, search, wanted=k, later=k * len(train))
    top = findings.candidates[:k][::-1]
    graphs = [candidate.graph for candidate in top]
    if len(graphs) < k:
        say(f"dynaswarm, seed {training.seed}: only {len(graphs)} distinct graph(s) were found, so K is not {k}.")

    training.report("top graphs on train", trials=len(graphs) * len(train), rounds=1)
    trials = await try_graphs(swarm, training, graphs, train)
    scores = [[trial.score for trial in row] for row in zip(*trials, strict=True)]
    examples = [Example(p.question, row) for p, row in zip(train, scores, strict=True) if len(set(row)) > 1]
    held_out = [Example(p.question, [each.dev_scores[i] for each in top]) for i, p in enumerate(dev)]

    if examples:
        selector = await fit_selector(training, tuning, [describe(graph) for graph in graphs], examples, held_out)
    else:
        selector = None
        say(f"dynaswarm, seed {training.seed}: the graphs tie on every training item, so the best on dev is used.")
    return Learned(findings, graphs, scores, len(train) - len(examples), selector)


async def solve(
    problem: Problem,
    model: Model,
    trained: Trained[Learned],
    fall_back: bool = False,
    shape: Shape = Shape(),
    tuning: Tuning = Tuning(),
) -> str:
    """A swarm whose edges are learned by actor-critic; a LoRA selector picks one of K graphs for each item."""
    graphs, selector = trained.artifact.graphs, trained.artifact.selector
    best_fixed = trained.artifact.findings.candidates[0].dev_score
    if selector is None or (fall_back and selector.dev_score < best_fixed):
        chosen, by = len(graphs) - 1, "dev"
    else:
        texts = [describe(graph) for graph in graphs]
        scores = await selector_scores(model, tuning, selector, trained.weights, problem.question, texts)
        chosen, by = max(range(len(graphs)), key=lambda index: (scores[index], index)), "selector"
    model.note(graph=chosen, chosen_by=by)
    return await Swarm(shape).run(graphs[chosen], problem, model)


DYNASWARM = System("dynaswarm", solve, fit, kind="swarm")
