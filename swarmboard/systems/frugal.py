"""Frugal DynaSwarm: cheap methods compete with the learned graphs, and an item gets one that is worth its tokens."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import log, tanh
from statistics import fmean
from typing import Any, Literal

from pydantic import NonNegativeFloat, PositiveInt

import swarmboard as sb
from swarmboard.baselines.adaptive_consistency import Sampling, adaptive_consistency
from swarmboard.baselines.cot import cot
from swarmboard.baselines.io import io
from swarmboard.harness.contracts import NO_MODEL, Solver
from swarmboard.systems.selector import (
    BAG_OF_WORDS,
    UNTUNED,
    Example,
    FineTuning,
    LossSettings,
    Selector,
    TrainingSet,
    fit_selector,
    selector_scores,
)
from swarmboard.systems.swarm.agents import SwarmShape
from swarmboard.systems.swarm.effort import effort
from swarmboard.systems.swarm.graph import OUT, Graph, Swarm, describe
from swarmboard.systems.swarm.learning import EdgeSearch, SearchResult, find_graphs, try_solvers

CHEAP = ("io", "cot", "adaptive-consistency")
"""The baselines that compete with the graphs. With a panel of models, each model alone does so instead."""
LOSSES = {
    "top": LossSettings("top", "average", sigmoid=True),
    "linear": LossSettings("paper", "average", sigmoid=False),
    "top-linear": LossSettings("top", "average", sigmoid=False),
}
"""The ranking losses that the option `loss` can name."""


@dataclass(frozen=True)
class TrainingResult:
    """What the training saves in the run folder. The candidates are the cheap methods, followed by the graphs."""

    findings: SearchResult
    """The history of the search for edges, and every graph that it tried on dev."""
    graphs: list[Graph]
    """The top K graphs, the best on dev first."""
    tokens: list[float]
    """For each candidate, its mean number of tokens on a training item."""
    priors: list[float]
    """For each candidate, the log-odds of its mean training score. The selector adds a shift for each item."""
    selector: Selector | None
    """The trained selector, or None if none was asked for."""
    loss: str | None
    """The name of the ranking loss whose selector did best on dev, if a language model was fine-tuned."""


async def fit(
    training: sb.Training,
    k: PositiveInt = 4,
    edge_price: NonNegativeFloat = 0.1,
    loss: Literal["auto", "top", "linear", "top-linear"] = "auto",
    shape: SwarmShape = SwarmShape(),
    search: EdgeSearch = EdgeSearch(),
    sampling: Sampling = Sampling(),
    tuning: FineTuning = FineTuning(),
) -> TrainingResult:
    """Learn K cheap graphs, measure the score and cost of every candidate, and train a selector to predict scores.

    Args:
        k: Number of learned graphs that compete with the cheap methods.
        edge_price: Score that a graph forfeits, while edges are learned, for using as many tokens as an average graph.
        loss: The selector's ranking loss; "auto" trains with each of the others, and keeps the best on dev.
    """
    train, dev = training.train[: search.train_items], training.dev[: search.dev_items]
    selects = tuning.selector != NO_MODEL
    swarm = Swarm(shape, panel=training.team_sizes["panel"])
    cheap = cheap_methods(swarm, sampling)
    later = (len(cheap) + k) * len(train) + selects * len(cheap) * len(dev)
    findings = await find_graphs(swarm, training, search, wanted=k, later=later, price=edge_price)
    top = findings.candidates[:k]
    graphs = [candidate.graph for candidate in top]
    solvers: list[Solver] = [*cheap.values(), *map(swarm.solver, graphs)]

    training.report("candidates on train", trials=later, rounds=2)
    trials = await try_solvers(training, solvers, train)
    tokens = [fmean(trial.tokens for trial in own) for own in trials]
    scores = [[trial.score for trial in own] for own in trials]
    priors = [log((sum(own) + 1) / (len(own) - sum(own) + 1)) for own in scores]
    if not selects:
        return TrainingResult(findings, graphs, tokens, priors, None, None)

    dev_scores = [[trial.score for trial in own] for own in await try_solvers(training, solvers[: len(cheap)], dev)]
    dev_scores += [candidate.dev_scores for candidate in top]
    losses = list(LOSSES) if loss == "auto" else [loss]
    # Unlike DynaSwarm, keep the items on which all candidates tie, because they show where IO is enough.
    data = TrainingSet(
        [*cheap, *map(describe, graphs)],
        Example.from_scores(train, scores),
        Example.from_scores(dev, dev_scores),
        [LOSSES[name] for name in losses],
        priors,
    )
    selector = await fit_selector(training, tuning, data)
    best_loss = None if tuning.selector == BAG_OF_WORDS else losses[(selector.best_epoch - 1) // tuning.epochs]
    return TrainingResult(findings, graphs, tokens, priors, selector, best_loss)


async def solve(
    problem: sb.Problem,
    model: sb.Model,
    trained: sb.Trained[TrainingResult],
    price: NonNegativeFloat = 0.1,
    shape: SwarmShape = SwarmShape(),
    sampling: Sampling = Sampling(),
    tuning: FineTuning = FineTuning(),
    panel: Sequence[sb.Model] = (),
) -> str:
    """IO, CoT, adaptive consistency or a learned graph: whichever promises most score, less the price of its tokens.

    Args:
        price: Score to give up in order to save the tokens of an average graph. At 0, cost is ignored.
        panel: Further models. With them, the cheap methods are the models alone, and the graphs are votes among them.
    """
    learned, odds = trained.artifact, trained.artifact.priors
    swarm = Swarm(shape, panel=len(panel))
    cheap = cheap_methods(swarm, sampling)
    if selector := learned.selector:
        names = [*cheap, *map(describe, learned.graphs)]
        shifts = await selector_scores(model, tuning, selector, trained.weights, problem.question, names)
        odds = [prior + shift for prior, shift in zip(odds, shifts, strict=True)]
    per_token = price / max(fmean(learned.tokens[len(cheap) :]), 1)
    utilities = [
        (1 + tanh(each / 2)) / 2 - per_token * tokens for each, tokens in zip(odds, learned.tokens, strict=True)
    ]
    chosen = utilities.index(max(utilities))
    if (number := chosen - len(cheap)) >= 0:
        model.note(chose=f"graph {number}")
        return await swarm.run(learned.graphs[number], problem, model, panel)
    name, solver = list(cheap.items())[chosen]
    model.note(chose=name)
    return await (partial(solver, panel=panel) if panel else solver)(problem, model)


def cheap_methods(swarm: Swarm, sampling: Sampling) -> dict[str, Callable[..., Awaitable[str]]]:
    """Return the candidates that are not learned, each under the name by which the selector knows it."""
    if swarm.voters:
        return {voter: partial(swarm.run, ((voter, OUT),)) for voter in swarm.voters}
    return dict(zip(CHEAP, [io.solve, cot.solve, partial(adaptive_consistency.solve, sampling=sampling)], strict=True))


def _effort(problem: sb.Problem, options: Mapping[str, Any], fold: sb.Fold) -> sb.Effort:
    """Estimate the cost as DynaSwarm's, with the cheap methods counted as one more graph.

    All candidates are tried on the training items even if there is no selector.
    """
    swarm = effort(problem, {**options, "k": options["k"] + 1, "controls": False, "selector": "auto"}, fold)
    losses = (options["selector"] not in UNTUNED) * (len(LOSSES) if options["loss"] == "auto" else 1)
    return replace(swarm, tuning_passes=losses * swarm.tuning_passes, measurable=False)


FRUGAL = sb.system(solve, name="dynaswarm-frugal", version=3, fit=fit, kind="swarm", effort=_effort, repeats=True)
