"""A run's figures, derived from its records."""

import math
from collections import Counter, defaultdict
from statistics import NormalDist, fmean, median
from typing import Any, get_args

from pydantic import BaseModel

from swarmboard.harness.runs import Run, Status, TrainingCost

COSTS = ("calls", "depth", "prompt_tokens", "completion_tokens", "seconds")
FEW_VALUES = 16
Z_95 = NormalDist().inv_cdf(0.975)


class Summary(BaseModel):
    """Scores are medians over seeds of the mean over items. Costs are attributed, and means per item."""

    task: str
    system: str
    backbone: str
    options: dict[str, Any]
    complete: bool
    items: int
    seeds: int
    records: int
    per_seed: list[float | None]
    median: float | None
    interval: tuple[float, float] | None
    metrics: dict[str, float]
    groups: dict[str, float]
    statuses: dict[str, int]
    notes: dict[str, dict[str, int]]
    """How often each value was noted, for notes that take few values."""
    truncated_calls: int
    calls: float
    depth: float
    prompt_tokens: float
    completion_tokens: float
    tokens: float
    seconds: float
    training: TrainingCost
    """For one seed, with all its folds: the mean over seeds."""


class _Scores:
    """Running means by seed. Sums are exact integers, so the order of the records cannot change a figure."""

    UNIT = 2**60

    def __init__(self) -> None:
        self._sums: Counter[int] = Counter()
        self._counts: Counter[int] = Counter()

    def add(self, seed: int, value: float) -> None:
        self._sums[seed] += round(value * self.UNIT)
        self._counts[seed] += 1

    def mean(self, seed: int) -> float | None:
        return self._sums[seed] / (self._counts[seed] * self.UNIT) if self._counts[seed] else None

    def median(self) -> float:
        return median(self._sums[seed] / (count * self.UNIT) for seed, count in self._counts.items())


def summarise(run: Run) -> Summary:
    manifest, scope = run.manifest, run.manifest.scope
    scores = _Scores()
    metrics: defaultdict[str, _Scores] = defaultdict(_Scores)
    groups: defaultdict[str, _Scores] = defaultdict(_Scores)
    costs = {name: _Scores() for name in COSTS}
    statuses = dict.fromkeys(get_args(Status), 0)
    notes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    truncated_calls, units = 0, set()
    for record in run.records():
        scores.add(record.seed, record.score)
        for name, value in record.metrics.items():
            metrics[name].add(record.seed, value)
        if record.group:
            groups[record.group].add(record.seed, record.score)
        for name, cost in costs.items():
            cost.add(0, getattr(record, name))
        for name, note in record.notes.items():
            if len(notes[name]) <= FEW_VALUES:
                notes[name][str(note)] += 1
        statuses[record.status] += 1
        truncated_calls += record.truncated_calls
        units.add((record.seed, record.fold))

    count = sum(statuses.values())
    means = {name: cost.mean(0) or 0.0 for name, cost in costs.items()}
    return Summary(
        task=manifest.task,
        system=manifest.system,
        backbone=manifest.backbone,
        options=manifest.changed,
        complete=count == scope.seeds * len(scope.items),
        items=len(scope.items),
        seeds=scope.seeds,
        records=count,
        per_seed=[scores.mean(seed) for seed in range(scope.seeds)],
        median=scores.median() if count else None,
        interval=wilson_interval(scores.median(), len(scope.items)) if count else None,
        metrics={name: values.median() for name, values in metrics.items()},
        groups={name: groups[name].median() for name in sorted(groups)},
        statuses=statuses,
        notes={name: dict(sorted(seen.items())) for name, seen in sorted(notes.items()) if len(seen) <= FEW_VALUES},
        truncated_calls=truncated_calls,
        **means,
        tokens=means["prompt_tokens"] + means["completion_tokens"],
        training=_training_cost(run, units),
    )


def wilson_interval(score: float, items: int) -> tuple[float, float]:
    """95%, over items: seeds of one item are not independent, and 0/1 scores are the widest case."""
    weight = Z_95**2 / items
    centre = (score + weight / 2) / (1 + weight)
    half = math.sqrt(weight * score * (1 - score) + weight**2 / 4) / (1 + weight)
    return round(max(centre - half, 0.0), 6), round(min(centre + half, 1.0), 6)


def _training_cost(run: Run, units: set[tuple[int, int]]) -> TrainingCost:
    by_seed: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for seed, fold in units:
        if training := run.training(seed, fold):
            by_seed[seed].update(training.cost.model_dump())
    names = TrainingCost.model_fields if by_seed else ()
    return TrainingCost(**{name: round(fmean(cost[name] for cost in by_seed.values())) for name in names})
