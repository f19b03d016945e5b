"""Finding good graphs: learn the edge probabilities, draw a graph at each checkpoint, and rank those on dev."""

from collections.abc import Iterator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from itertools import cycle, islice
from random import Random
from statistics import fmean
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

import swarmboard as sb
from swarmboard.harness.contracts import Solver, Trial
from swarmboard.systems.swarm.dev_scoring import DevScorer
from swarmboard.systems.swarm.graph import Graph, Swarm

REDRAWS = 50
"""Most extra samples for each graph that is wanted, if the checkpoints give too few distinct graphs."""


@dataclass(frozen=True)
class EdgeSearch:
    """The options of the search for good edges."""

    baseline: Literal["critic", "average", "none"] = "critic"
    """What the policy gradient subtracts from the reward: a learned "critic", a moving "average", or "none"."""
    steps: NonNegativeInt = 200
    """Number of policy-gradient steps on the edge probabilities."""
    batch: PositiveInt = 4
    """Number of graphs sampled in each step. Each is tried on one training item."""
    edge_lr: PositiveFloat = 0.1
    """Adam's learning rate for the edges' logits."""
    theta: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """Every optional edge's probability at the start."""
    checkpoint_every: PositiveInt = 10
    """Steps between checkpoints. At each checkpoint one graph is sampled and scored on the dev items."""
    train_items: PositiveInt | None = None
    """Number of training items to use, from the start of the split. By default all are used."""
    dev_items: PositiveInt | None = None
    """Number of dev items to use, from the start of the split. By default all are used."""


@dataclass(frozen=True)
class Candidate:
    """A graph with its results on the dev items."""

    graph: Graph
    dev_scores: list[float]
    """Its score on each dev item."""
    dev_tokens: int
    """The tokens that it used on all dev items together."""

    @property
    def dev_score(self) -> float:
        return fmean(self.dev_scores)


@dataclass(frozen=True)
class SearchResult:
    """What the search for edges saves in the run folder."""

    edges: list[str]
    """The optional edges, each written as "parent>child"."""
    checkpoints: dict[int, list[float]]
    """For the step of each checkpoint, the probabilities of `edges`."""
    rewards: list[float]
    """The mean score of the batch at each step."""
    candidates: list[Candidate]
    """The graphs, best first by dev score less the price of their tokens. The cheaper wins a tie."""
    chains: list[list[str]] = field(default_factory=list)
    """The names of each agent's nodes, in order."""


async def find_graphs(
    swarm: Swarm, training: sb.Training, search: EdgeSearch, wanted: int, later: int = 0, price: float = 0
) -> SearchResult:
    """Learn the edge probabilities on the training items, and rank graphs sampled from them on the dev items.

    Args:
        swarm: The nodes and their optional edges.
        training: The argument of the system's `fit`.
        search: The options of the search.
        wanted: The number of distinct graphs that the caller needs. Fewer may be found.
        later: The number of trials that the caller will run afterwards, for the progress display.
        price: The score that a graph forfeits for using as many tokens as the mean of those that it is compared with.
    """
    from swarmboard.systems.swarm.edges import EdgePolicy, draw  # torch is slow to import

    train, dev = training.train[: search.train_items], training.dev[: search.dev_items]
    random = Random(training.seed)
    policy = EdgePolicy(len(swarm.candidates), search.theta, search.edge_lr, search.baseline, training.seed)
    problems = _shuffled_passes(train, Random(training.seed))
    saved_steps = {*range(search.checkpoint_every, search.steps, search.checkpoint_every), search.steps}
    checkpoints = {0: policy.theta} if search.steps == 0 else {}
    after_steps = max(len(saved_steps), wanted) * len(dev) + later
    graphs: dict[Graph, None] = {}
    rewards: list[float] = []
    spent: list[int] = []

    async with aclosing(DevScorer(swarm, training, dev)) as dev_scorer:
        for step in range(1, search.steps + 1):
            left = search.steps - step + 1
            trials_left = left * search.batch + after_steps - dev_scorer.done
            training.report(f"edges, step {step}/{search.steps}", trials=trials_left, rounds=left + 1 + bool(later))
            draws = [draw(swarm, policy.theta, random) for _ in range(search.batch)]
            trials = await training.trials([(swarm.solver(each.graph), next(problems)) for each in draws])
            spent += [trial.tokens for trial in trials]
            policy.update(draws, [trial.score - price * trial.tokens / max(fmean(spent), 1) for trial in trials])
            rewards.append(fmean(trial.score for trial in trials))
            if step in saved_steps:
                checkpoints[step] = policy.theta
                graphs[graph := draw(swarm, policy.theta, random).graph] = None
                dev_scorer.expect(graph)

        for theta in islice(cycle(reversed(checkpoints.values())), REDRAWS * wanted):
            if len(graphs) < wanted:
                graphs[draw(swarm, theta, random).graph] = None

        training.report(
            "graphs on dev", trials=len(graphs) * len(dev) + later - dev_scorer.done, rounds=1 + bool(later)
        )
        candidates = [
            Candidate(graph, [trial.score for trial in trials], sum(trial.tokens for trial in trials))
            for graph, trials in zip(graphs, await dev_scorer.results(list(graphs)), strict=True)
        ]
    per_token = price / max(fmean(each.dev_tokens for each in candidates), 1)
    return SearchResult(
        edges=[f"{parent}>{child}" for parent, child in swarm.candidates],
        checkpoints={step: [round(value, 4) for value in theta] for step, theta in checkpoints.items()},
        rewards=rewards,
        chains=swarm.chains,
        candidates=sorted(candidates, key=lambda each: (per_token * each.dev_tokens - each.dev_score, each.dev_tokens)),
    )


async def try_solvers(
    training: sb.Training, solvers: Sequence[Solver], problems: Sequence[sb.Problem]
) -> list[list[Trial]]:
    """Try every solver on every problem, and return for each solver its trial on each problem.

    The solvers run side by side on a problem, because they share most of their calls.
    """
    trials = await training.trials([(solver, problem) for problem in problems for solver in solvers])
    return [trials[index :: len(solvers)] for index in range(len(solvers))]


def _shuffled_passes(problems: Sequence[sb.Problem], random: Random) -> Iterator[sb.Problem]:
    while True:
        yield from random.sample(problems, len(problems))
