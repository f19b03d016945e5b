"""Frugal DynaSwarm: cheap methods compete with the learned graphs, and an item gets one that is worth its tokens."""

from collections.abc import Mapping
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
from swarmboard.systems.swarm.graph import Graph, Swarm, describe
from swarmboard.systems.swarm.learning import EdgeSearch, SearchResult, find_graphs, try_solvers

CHEAP = ("io", "cot", "adaptive-consistency")
"""The baselines that compete with the graphs."""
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
    """The name of the loss whose selector did best on dev."""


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
    later = (len(CHEAP) + k) * len(train) + selects * len(CHEAP) * len(dev)
    findings = await find_graphs(Swarm(shape), training, search, wanted=k, later=later, price=edge_price)
    top = findings.candidates[:k]
    graphs = [candidate.graph for candidate in top]
    solvers = candidates(graphs, shape, sampling)

    training.report("candidates on train", trials=later, rounds=2)
    trials = await try_solvers(training, solvers, train)
    tokens = [fmean(trial.tokens for trial in own) for own in trials]
    scores = [[trial.score for trial in own] for own in trials]
    priors = [log((sum(own) + 1) / (len(own) - sum(own) + 1)) for own in scores]
    if not selects:
        return TrainingResult(findings, graphs, tokens, priors, None, None)

    dev_scores = [[trial.score for trial in own] for own in await try_solvers(training, solvers[: len(CHEAP)], dev)]
    dev_scores += [candidate.dev_scores for candidate in top]
    losses = list(LOSSES) if loss == "auto" else [loss]
    # Unlike DynaSwarm, keep the items on which all candidates tie, because they show where IO is enough.
    data = TrainingSet(
        names(graphs),
        Example.from_scores(train, scores),
        Example.from_scores(dev, dev_scores),
        [LOSSES[name] for name in losses],
        priors,
    )
    selector = await fit_selector(training, tuning, data)
    return TrainingResult(
        findings, graphs, tokens, priors, selector, losses[(selector.best_epoch - 1) // tuning.epochs]
    )


async def solve(
    problem: sb.Problem,
    model: sb.Model,
    trained: sb.Trained[TrainingResult],
    price: NonNegativeFloat = 0.1,
    shape: SwarmShape = SwarmShape(),
    sampling: Sampling = Sampling(),
    tuning: FineTuning = FineTuning(),
) -> str:
    """IO, CoT, adaptive consistency or a learned graph: whichever promises most score, less the price of its tokens.

    Args:
        price: Score to give up in order to save the tokens of an average graph. At 0, cost is ignored.
    """
    learned, odds = trained.artifact, trained.artifact.priors
    if selector := learned.selector:
        shifts = await selector_scores(
            model, tuning, selector, trained.weights, problem.question, names(learned.graphs)
        )
        odds = [prior + shift for prior, shift in zip(odds, shifts, strict=True)]
    per_token = price / max(fmean(learned.tokens[len(CHEAP) :]), 1)
    utilities = [
        (1 + tanh(each / 2)) / 2 - per_token * tokens for each, tokens in zip(odds, learned.tokens, strict=True)
    ]
    chosen = utilities.index(max(utilities))
    model.note(chose=CHEAP[chosen] if chosen < len(CHEAP) else f"graph {chosen - len(CHEAP)}")
    return await candidates(learned.graphs, shape, sampling)[chosen](problem, model)


def candidates(graphs: list[Graph], shape: SwarmShape, sampling: Sampling) -> list[Solver]:
    """Return a solver for each candidate: the cheap methods, and then the graphs."""
    voting, swarm = partial(adaptive_consistency.solve, sampling=sampling), Swarm(shape)
    return [io.solve, cot.solve, voting, *(partial(swarm.run, graph) for graph in graphs)]


def names(graphs: list[Graph]) -> list[str]:
    """Return the text by which the selector knows each candidate."""
    return [*CHEAP, *map(describe, graphs)]


def _effort(problem: sb.Problem, options: Mapping[str, Any], fold: sb.Fold) -> sb.Effort:
    """Estimate the cost as DynaSwarm's, with the cheap methods counted as one more graph.

    All candidates are tried on the training items even if there is no selector.
    """
    swarm = effort(problem, {**options, "k": options["k"] + 1, "controls": False, "selector": "auto"}, fold)
    losses = (options["selector"] != NO_MODEL) * (len(LOSSES) if options["loss"] == "auto" else 1)
    return replace(swarm, tuning_passes=losses * swarm.tuning_passes, measurable=False)


FRUGAL = sb.system(solve, name="dynaswarm-frugal", version=3, fit=fit, kind="swarm", effort=_effort, repeats=True)
