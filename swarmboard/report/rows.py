"""A row of a leaderboard, and the functions that group and rank rows on both tracks."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any, Literal, TypeVar

from swarmboard.harness.storage import money
from swarmboard.harness.storage.format import Manifest, Run
from swarmboard.harness.storage.statistics import ALPHA, Difference, against_first
from swarmboard.harness.storage.summary import Selection, Summary, summarise
from swarmboard.harness.util.hashing import digest
from swarmboard.report.embodied.episodes import EmbodiedSummary, Episodes

Stat = Literal["median", "mean-std"]
"""How a row's scores over seeds are summarised: as their median, or as their mean and standard deviation."""
FEWEST_TO_RANK = 30
"""A table with fewer items than this carries a warning, and marks no row as the best."""
T = TypeVar("T")
Key = TypeVar("Key")


@dataclass(frozen=True)
class Contrast:
    """How a row compares with another: a reference, or the run of self-consistency that costs as much."""

    row: "Row"
    """The other row."""
    gain: Difference
    """The compared row's mean score minus that of the other."""
    p: float
    """The p-value of the gain, with Holm's correction for all the comparisons in its table."""


@dataclass(frozen=True)
class Row:
    """One run with its summary. Ranking it in a table fills in its label, relative cost and test results."""

    run: Run
    summary: Summary
    stat: Stat = "median"
    """The statistic over seeds by which the row is shown."""
    label: str = ""
    """The name under which the leaderboard shows the row."""
    suite_label: str = ""
    """The label that a suite asks for, if any."""
    latex: str = ""
    """The LaTeX that a suite gives in place of the label, if any."""
    position: int = 0
    """The position that a suite asks for. Rows with equal positions are ordered by score."""
    token_cost: float | None = None
    """The row's tokens divided by the smallest positive count among the rows that it is compared with."""
    token_cost_estimated: bool = False
    """Whether either of those two counts is an estimate."""
    competes: bool = False
    """Whether the row can be the best. A ceiling cannot, nor can any row of a table in which nothing scored."""
    p: float | None = None
    """The corrected p-value against the table's best row. It is None for that row and for those that do not compete."""
    best: bool = False
    """Whether no row of its table has a higher mean score."""
    time_p: float | Literal["fastest"] | None = None
    """The corrected p-value of an embodied row's time against the fastest row's, if it is compared by time."""
    contrasts: tuple[Contrast, ...] = ()
    """The planned comparisons of this row with others."""
    compared: Contrast | None = None
    """The comparison that the row's line shows. It is set only in a table of contrasts or of equal-cost controls."""
    parts: tuple["Row", ...] = ()
    """The rows of several backbones that this one is the average of, if it is an average."""
    copy: Literal["", "baseline", "newest copy"] = ""
    """A tag that gives the row an `id` of its own in the viewer, as another copy of its run may be on the board."""

    @classmethod
    def of(cls, run: Run) -> "Row":
        """Summarise a run as a row that has not been ranked yet."""
        return cls(run, summarise(run))

    @property
    def manifest(self) -> Manifest:
        """The run's description, from its `run.json`."""
        return self.run.manifest

    @property
    def id(self) -> str:
        """A short identifier for the viewer's files and links: eight digits for the run, and four for its items.

        It stays the same when the run gets more seeds, or is made again. An average has no items to link to, and no id.
        """
        if self.parts:
            return ""
        manifest = self.manifest
        return digest(manifest.fingerprint, self.copy)[:8] + digest(sorted(manifest.scope.items))[:4]

    @property
    def episodes(self) -> Episodes:
        """The figures of the row's episodes. Only a row of the embodied track has them."""
        assert isinstance(self.summary, EmbodiedSummary)
        return self.summary.episodes

    @property
    def is_timed(self) -> bool:
        """Whether the row is of an embodied task whose score weighs success by time."""
        return self.manifest.track != "text" and "success" in self.summary.metrics

    @property
    def selection(self) -> Selection:
        """The figures of the row's selector. Only the row of a system with a selector has them."""
        assert self.summary.selection
        return self.summary.selection

    @property
    def contrast(self) -> Contrast:
        """The comparison that the row's line shows, for a row that is known to have one."""
        assert self.compared
        return self.compared

    @property
    def dollars(self) -> float | None:
        """The mean price of an item, or None unless every model of the run has a price."""
        if self.summary.is_unmetered:
            return None
        if self.parts:
            return _mean_if_known([part.dollars for part in self.parts])
        return money.dollars_per_item(self.manifest, self.summary)

    @cached_property
    def training_dollars(self) -> float | None:
        """The mean price of training one seed, or None if that is not known."""
        if self.parts:
            return _mean_if_known([part.training_dollars for part in self.parts])
        return money.training_dollars(self.run)

    @property
    def can_rank(self) -> bool:
        """Whether the row has enough items for its table to mark the best."""
        return self.summary.items >= FEWEST_TO_RANK

    @cached_property
    def test_set_key(self) -> str:
        """A key that is equal for rows on the same items, data and grader."""
        manifest = self.manifest
        return key(sorted(manifest.scope.items), manifest.fingerprints["data"], manifest.grader)

    @property
    def scores(self) -> list[list[float]]:
        """The scores by item and then by seed. Rows on the same test set have their items in the same order."""
        return list(self.summary.by_item.values())

    @property
    def range(self) -> tuple[float, float]:
        """The lowest and the highest score of any seed."""
        seeds = [score or 0 for score in self.summary.per_seed]
        return min(seeds), max(seeds)

    @property
    def tied(self) -> bool:
        """Whether the row is the best of its table, or not significantly different from the best."""
        return self.competes and (self.p is None or self.p >= ALPHA)

    @property
    def seconds(self) -> float | None:
        """The mean latency of an item, or None if the row is unmetered or replays recorded replies."""
        return None if self.manifest.recorded_models or self.summary.is_unmetered else self.summary.seconds

    @property
    def tokens(self) -> float | None:
        """The mean tokens of an item, or None if the system has answered without any that were metered."""
        return None if self.summary.is_unmetered else self.summary.tokens

    @property
    def tokens_estimated(self) -> bool:
        """Whether the row's tokens per item are an estimate, because some of them were not counted."""
        return self.summary.estimated_calls > 0

    @property
    def training_estimated(self) -> bool:
        """Whether the tokens of the row's training are an estimate."""
        return self.summary.training.estimated_calls > 0

    @property
    def training_tokens(self) -> int:
        """The mean number of tokens that training one seed used."""
        return self.summary.training.prompt_tokens + self.summary.training.completion_tokens

    @property
    def score(self) -> float:
        """The median or the mean of the seeds' scores, as `stat` says."""
        return (self.summary.median if self.stat == "median" else self.summary.mean) or 0

    @property
    def mean(self) -> float:
        """The mean score over items and seeds, rounded so that equal means are equal numbers."""
        return round(self.summary.mean or 0, 12)

    def as_dict(self) -> dict[str, Any]:
        """Return the row as `--json` prints it."""
        own: dict[str, Any] = {"label": self.label, "normalised_token_cost": self.token_cost, "p_against_best": self.p}
        own["seconds"] = self.seconds
        own |= {"p_against_fastest": self.time_p} if isinstance(self.time_p, float) else {}
        own |= {"dollars": self.dollars, "training_dollars": self.training_dollars} if self.dollars is not None else {}
        contrasts = [
            {"against": each.row.label, "difference": each.gain.mean, "interval": each.gain.interval, "p": each.p}
            for each in self.contrasts
        ]
        own |= {"contrasts": contrasts} if contrasts else {}
        return {**self.summary.model_dump(mode="json"), **own, "folder": str(self.run.folder)}


def _mean_if_known(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None


def model_key(row: Row) -> tuple[str, str]:
    """Return a key that is equal for rows on the same backbone name and model identity."""
    return row.manifest.backbone, key(row.manifest.model)


def row_key(manifest: Manifest) -> str:
    """Return a key that is equal for all runs of one row, whichever version of the code made them."""
    return key(manifest.task, manifest.backbone, manifest.split, manifest.row, manifest.model, manifest.control)


def ranked(rows: Iterable[Row], stat: Stat) -> list[Row]:
    """Order rows by their mean score, which is what the tests compare, and test each one against the best.

    The best row comes first and ceilings come last, unless a suite gives another order.
    """
    rows = (replace(row, stat=stat) for row in rows)
    by_score = sorted(rows, key=lambda row: (-row.mean, -row.score, _cost(row), row.label, row.run.folder.name))
    rivals = [row for row in by_score if not row.manifest.ceiling]
    if any(row.summary.mean for row in rivals):
        chances = [None, *against_first([row.scores for row in rivals])]
        pairs = zip(rivals, chances, strict=True)
        rivals = [replace(row, competes=True, p=p, best=row.mean == rivals[0].mean) for row, p in pairs]
    return sorted([*rivals, *(row for row in by_score if row.manifest.ceiling)], key=lambda row: row.position)


def _cost(row: Row) -> float:
    return math.inf if row.tokens is None else row.tokens


def with_token_costs(rows: list[Row]) -> list[Row]:
    """Set each row's `token_cost`, relative to the cheapest of these rows that used any tokens."""
    fewest, estimated = min(
        ((row.summary.tokens, row.tokens_estimated) for row in rows if row.summary.tokens), default=(1, False)
    )
    return [
        replace(
            row, token_cost=row.summary.tokens / fewest or None, token_cost_estimated=estimated or row.tokens_estimated
        )
        for row in rows
    ]


def group_by(things: Iterable[T], by: Callable[[T], Key]) -> dict[Key, list[T]]:
    """Group things by a key, in the order in which the keys first appear."""
    found = defaultdict(list)
    for thing in things:
        found[by(thing)].append(thing)
    return dict(found)


def key(*values: object) -> str:
    """Encode JSON-like values as a string that can be hashed and sorted."""
    return json.dumps(values, sort_keys=True)
