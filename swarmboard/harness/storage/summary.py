"""The summary of a run: its scores and mean costs, computed from its records."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import zip_longest
from pkgutil import resolve_name
from statistics import fmean, median, stdev
from typing import Any, cast

from pydantic import BaseModel, Field

from swarmboard.built_in import TRACKS
from swarmboard.harness.storage.format import SUMMARY, Choice, Cost, Record, Run
from swarmboard.harness.storage.statistics import interval
from swarmboard.harness.util.files import write_atomically

COSTS = (
    *("calls", "depth", "seconds"),
    *("prompt_tokens", "completion_tokens", "reasoning_tokens", "cached_tokens", "local_tokens"),
)
"""The fields of a record whose means are in the summary."""
USUAL_STATUSES = ("ok", "unparsed", "truncated", "overflow", "error")
"""The statuses that a summary lists even if no record has them."""
FEW_VALUES = 16
"""The maximum number of distinct values that a note may have to be counted in the summary."""


class Selection(BaseModel):
    """Reference scores for a system that picks one of several solvers for each item (see `Model.compare`).

    Like the system's own score, each is the median over seeds of the mean over items.
    """

    best_fixed: float
    """The score of always using the one solver that is best on the test items, chosen for each seed and fold."""
    random: float
    """The expected score of picking a solver uniformly at random."""
    oracle: float
    """The score of picking the best solver for each item."""
    fixed: list[float]
    """The score of each solver alone, in the order in which the system listed them."""
    picks: list[int]
    """How often each solver was picked, over all items and seeds."""


class Summary(BaseModel):
    """The contents of `summary.json`.

    A score or metric is the median over seeds of the mean over items, unless it says otherwise. Costs are attributed,
    which means that reused replies count.
    """

    task: str
    """The task's name."""
    system: str
    """The system's name."""
    backbone: str
    """The name of the main model, or "none"."""
    options: dict[str, Any]
    """The options, role models and request settings that differ from their defaults."""
    complete: bool
    """Whether every item has a record for every seed."""
    items: int
    """The number of items that were asked for."""
    seeds: int
    """The number of seeds that were asked for."""
    records: int
    """The number of records so far, one for each finished item and seed."""
    per_seed: list[float | None]
    """Each seed's mean score over its finished items, or None for a seed with none."""
    median: float | None
    """The median of the seeds' scores, which is the run's reported score. It is None before the first record."""
    interval: tuple[float, float] | None
    """The 95% confidence interval of the mean, widened to include the median. It is None until the run is complete."""
    mean: float | None
    """The mean score over all items and seeds. It is None until the run is complete."""
    std: float | None
    """The standard deviation of the seeds' scores. It is None for one seed, and until the run is complete."""
    same_for_all_seeds: bool
    """Whether the run is complete, has several seeds, and gave the same answers with all of them."""
    by_item: dict[str, list[float]] = Field({}, exclude=True)
    """Each item's score for each seed, sorted by item. It is empty until the run is complete, and is not saved."""
    oracle: float | None
    """The score if the best of the system's candidates were always picked, or None if it has no candidates."""
    selection: Selection | None
    """The reference scores for a system that calls `Model.compare`, or None for any other."""
    metrics: dict[str, float]
    """The task's further metrics, by name."""
    groups: dict[str, float]
    """The score on each subject or subtask."""
    group_items: dict[str, list[str]] = Field({}, exclude=True)
    """The ids of the items in each subject or subtask. It is not saved."""
    statuses: dict[str, int]
    """The number of records with each status. "refused" and "limit" are listed only where they occur."""
    notes: dict[str, dict[str, int]]
    """How often each value of each note occurs. Notes with more than `FEW_VALUES` values are left out."""
    truncated_calls: int
    """The total number of calls that hit the limit on output tokens."""
    estimated_calls: int
    """The total number of calls whose tokens are estimates. Unless it is 0, the token figures below are estimates."""
    dropped_fields: dict[str, int]
    """For each field that the server refused, such as "temperature", the number of records made without it."""
    calls: float
    """The mean number of model calls per item."""
    depth: float
    """The mean length of an item's longest chain of calls."""
    prompt_tokens: float
    """The mean number of input tokens per item."""
    completion_tokens: float
    """The mean number of output tokens per item."""
    reasoning_tokens: float
    """The part of `completion_tokens` that went to reasoning."""
    cached_tokens: float
    """The part of `prompt_tokens` that the provider read from its own prompt cache."""
    tokens: float
    """The mean number of input and output tokens per item."""
    local_tokens: float = Field(default=0, exclude_if=lambda tokens: not tokens)
    """The mean number of tokens per item that the system's own local models read. They are no part of `tokens`."""
    uncounted_computations: int = Field(default=0, exclude=True)
    """The number of records that have local computation but no local tokens. It is not saved."""
    unmetered: int = Field(default=0, exclude_if=lambda count: not count)
    """The number of answers that a text system with a backbone gave without one call through its `Model`."""
    seconds: float
    """The mean latency of an item."""
    roles: dict[str, dict[str, float]]
    """The mean calls and tokens per item of each further role. They are included in the figures above."""
    training: Cost
    """The cost of training one seed on all its folds, averaged over seeds."""
    grading: Cost | None = Field(None, exclude_if=lambda cost: cost is None)
    """The judge model's calls for the whole run, training included, if the task uses one. No other figure has them."""

    @property
    def is_unmetered(self) -> bool:
        """Whether the system has answered, and has made no call through its `Model` on any item."""
        return bool(self.unmetered) and not self.calls


class _Scores:
    """Running means by seed. The sums are exact integers, so the order of the records cannot change a figure."""

    UNIT = 2**60

    def __init__(self) -> None:
        self._sums: Counter[int] = Counter()
        self._counts: Counter[int] = Counter()

    def add(self, seed: int, value: float) -> None:
        self._sums[seed] += round(value * self.UNIT)
        self._counts[seed] += 1

    def mean(self, seed: int) -> float | None:
        """Return one seed's mean, or None if it has no values."""
        return self._sums[seed] / (self._counts[seed] * self.UNIT) if self._counts[seed] else None

    def median(self) -> float:
        """Return the median of the seeds' means."""
        return median(self._sums[seed] / (count * self.UNIT) for seed, count in self._counts.items())


class _Choices:
    """Accumulates the choices in a run's records into a `Selection`."""

    def __init__(self) -> None:
        self._random, self._oracle = _Scores(), _Scores()
        self._fixed: defaultdict[int, _Scores] = defaultdict(_Scores)
        self._by_seed_fold: defaultdict[tuple[int, int], list[list[float]]] = defaultdict(list)
        self._picks: Counter[int] = Counter()

    def add(self, record: Record, choice: Choice) -> None:
        self._random.add(record.seed, fmean(choice.scores))
        self._oracle.add(record.seed, max(choice.scores))
        self._picks[choice.picked] += 1
        self._by_seed_fold[record.seed, record.fold].append(choice.scores)
        for index, score in enumerate(choice.scores):
            self._fixed[index].add(record.seed, score)

    def selection(self) -> Selection | None:
        """Return the reference scores, or None if no record had a choice."""
        if not self._picks:
            return None
        hindsight = _Scores()
        for (seed, _), rows in self._by_seed_fold.items():
            for score in max(zip_longest(*rows, fillvalue=0.0), key=math.fsum):
                hindsight.add(seed, score)
        fixed = [self._fixed[index].median() for index in range(len(self._fixed))]
        return Selection(
            best_fixed=hindsight.median(),
            random=self._random.median(),
            oracle=self._oracle.median(),
            fixed=fixed,
            picks=[self._picks[index] for index in range(len(fixed))],
        )


def summarise(run: Run) -> Summary:
    """Compute the summary of a run from its records so far, with any figures that its track adds."""
    manifest, scope = run.manifest, run.manifest.scope
    scores, oracles, choices, has_candidates = _Scores(), _Scores(), _Choices(), False
    roles: dict[str, Counter[str]] = {role: Counter() for role in manifest.roles}
    metrics: defaultdict[str, _Scores] = defaultdict(_Scores)
    groups: defaultdict[str, _Scores] = defaultdict(_Scores)
    group_items: defaultdict[str, set[str]] = defaultdict(set)
    costs = {name: _Scores() for name in COSTS}
    statuses: Counter[str] = Counter()
    notes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    dropped_fields: Counter[str] = Counter()
    truncated_calls, estimated_calls, uncounted, seed_folds, grading = 0, 0, 0, set(), Cost()
    unmetered = 0
    by_item, answers = {item: [0.0] * scope.seeds for item in sorted(scope.items)}, set()
    for record in run.records():
        scores.add(record.seed, record.score)
        by_item[record.item][record.seed] = record.score
        answers.add(hash((record.item, record.score, repr(record.answer))))
        oracles.add(record.seed, record.score if record.oracle is None else record.oracle)
        has_candidates |= record.oracle is not None
        if record.choice:
            choices.add(record, record.choice)
        for role, share in record.roles.items():
            roles[role].update(share.model_dump())
        for name, value in record.metrics.items():
            metrics[name].add(record.seed, value)
        if record.group:
            groups[record.group].add(record.seed, record.score)
            group_items[record.group].add(record.item)
        for name, cost in costs.items():
            cost.add(0, getattr(record, name))
        for name, note in record.notes.items():
            if len(notes[name]) <= FEW_VALUES:
                notes[name][str(note)] += 1
        if record.grading:
            grading += record.grading
        statuses[record.status] += 1
        truncated_calls += record.truncated_calls
        estimated_calls += record.estimated_calls
        uncounted += record.compute_seconds > 0 and not record.local_tokens
        for name in set(record.dropped_fields):
            dropped_fields[name] += 1
        unmetered += record.status == "ok" and not record.calls and manifest.uses_model and manifest.track == "text"
        seed_folds.add((record.seed, record.fold))

    count = sum(statuses.values())
    means = {name: cost.mean(0) or 0.0 for name, cost in costs.items()}
    complete, per_seed = count == scope.seeds * len(scope.items), list(map(scores.mean, range(scope.seeds)))
    known = [score or 0 for score in per_seed]
    summary = Summary(
        task=manifest.task,
        system=manifest.system,
        backbone=manifest.backbone,
        options=manifest.changed,
        complete=complete,
        items=len(scope.items),
        seeds=scope.seeds,
        records=count,
        per_seed=per_seed,
        median=scores.median() if count else None,
        interval=interval_with_median(by_item, scores.median()) if complete else None,
        mean=fmean(known) if complete else None,
        std=stdev(known) if complete and scope.seeds > 1 else None,
        same_for_all_seeds=complete and scope.seeds > 1 and len(answers) == len(scope.items),
        by_item=by_item if complete else {},
        oracle=oracles.median() if has_candidates else None,
        selection=choices.selection(),
        metrics={name: values.median() for name, values in metrics.items()},
        groups={name: groups[name].median() for name in sorted(groups)},
        group_items={name: sorted(group_items[name]) for name in sorted(groups)},
        statuses=dict.fromkeys(USUAL_STATUSES, 0) | dict(sorted(statuses.items())),
        notes={name: dict(sorted(seen.items())) for name, seen in sorted(notes.items()) if len(seen) <= FEW_VALUES},
        truncated_calls=truncated_calls,
        estimated_calls=estimated_calls,
        dropped_fields=dict(sorted(dropped_fields.items())),
        **means,
        uncounted_computations=uncounted,
        unmetered=unmetered,
        tokens=means["prompt_tokens"] + means["completion_tokens"],
        roles={role: {name: total / count for name, total in share.items()} for role, share in roles.items()},
        training=_training_cost(run, seed_folds),
        grading=sum((each.grading or Cost() for each in run.trainings()), grading) if manifest.judge else None,
    )
    extend = TRACKS[manifest.track].extend_summary
    return cast(Summary, resolve_name(extend)(run, summary)) if extend else summary


def save_summary(run: Run) -> Summary:
    """Compute the summary of a run, write it to the run's `summary.json`, and return it."""
    summary = summarise(run)
    write_atomically(run.folder / SUMMARY, summary.model_dump_json(indent=1) + "\n")
    return summary


def interval_with_median(by_item: Mapping[str, list[float]], middle: float) -> tuple[float, float]:
    """Return the confidence interval of the mean, widened if necessary to include the median `middle`."""
    low, high = interval(list(by_item.values()))
    return round(min(low, middle), 6), round(max(high, middle), 6)


def _training_cost(run: Run, seed_folds: set[tuple[int, int]]) -> Cost:
    """Add up the training cost of each seed's folds, and average it over seeds."""
    by_seed: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for seed, fold in seed_folds:
        if training := run.training(seed, fold):
            by_seed[seed].update(training.cost.model_dump())
    names = Cost.model_fields if by_seed else ()
    means = {name: fmean(cost[name] for cost in by_seed.values()) for name in names}
    # One estimated call in any seed makes the tokens an estimate, so that count must not round to 0.
    return Cost(**{name: math.ceil(mean) if name == "estimated_calls" else round(mean) for name, mean in means.items()})
