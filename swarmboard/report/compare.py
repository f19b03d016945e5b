"""Compare two runs on the same items: their paired difference, their costs, and the items whose score changed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from statistics import fmean
from typing import Any, NamedTuple

from swarmboard.harness.errors import BadInput
from swarmboard.harness.storage.format import Manifest, Run, differing, reconciled
from swarmboard.harness.storage.sequential import AnytimeDifference, anytime_difference
from swarmboard.harness.storage.statistics import ALPHA, Difference, difference
from swarmboard.report.columns import COMPARED
from swarmboard.report.document import Block, Bullets, Heading, Paragraph, Table
from swarmboard.report.embodied.names import ALWAYS_SHOWN
from swarmboard.report.rows import Row
from swarmboard.report.tables import columns_of
from swarmboard.report.wording import (
    backbone_name,
    comparison_caveats,
    format_interval,
    format_options,
    format_p,
    marked,
)

MOST_LISTED = 20
STOPPED = "These are only the first items, after which --until-decided stopped a run. The interval allows for that."
SIDE_BY_SIDE = ("statuses", "reasoning_tokens", "cached_tokens", "estimated_calls", "dropped_fields")
"""The fields of the two runs' summaries that `--json` gives as pairs."""


class Flip(NamedTuple):
    """An item whose score differs between two runs, with its mean score in each."""

    item: str
    first: float
    second: float


@dataclass(frozen=True)
class Comparison:
    """The result of comparing a second run with a first."""

    first: Row
    second: Row
    difference: Difference | AnytimeDifference
    """The second run's mean score minus the first's, paired by item.

    It is an `AnytimeDifference` if `--until-decided` stopped either run.
    """
    flips: list[Flip]
    """The items whose score changed, with the greatest loss first."""

    @property
    def was_stopped(self) -> bool:
        """Whether only the first items are compared, because `--until-decided` stopped a run after them."""
        return isinstance(self.difference, AnytimeDifference)

    @property
    def token_ratio(self) -> float | None:
        """The second run's tokens divided by the first's, or None if the first used none or either is unmetered."""
        return None if self.second.tokens is None else _ratio(self.second.tokens, self.first.summary.tokens)

    @property
    def tokens_estimated(self) -> bool:
        """Whether the tokens of either run, and so their ratio, are an estimate."""
        return self.first.tokens_estimated or self.second.tokens_estimated

    @property
    def lost(self) -> list[Flip]:
        """The items on which the second run scores lower, with the greatest loss first."""
        return [flip for flip in self.flips if flip.second < flip.first]

    @property
    def gained(self) -> list[Flip]:
        """The items on which the second run scores higher, with the greatest gain first."""
        return [flip for flip in reversed(self.flips) if flip.second > flip.first]

    def as_dict(self) -> dict[str, Any]:
        """Return the comparison as `--json` prints it."""
        first, second, gap = self.first, self.second, self.difference
        return {
            **{"first": str(first.run.folder), "second": str(second.run.folder), "items": gap.items},
            **{"means": [first.summary.mean, second.summary.mean], "difference": gap.mean},
            **{"interval": gap.interval, "p": gap.p, "token_ratio": self.token_ratio},
            "latency_ratio": None if second.seconds is None else _ratio(second.seconds, first.seconds or 0),
            "tokens_estimated": self.tokens_estimated,
            **({"stopped_early": True} if self.was_stopped else {}),
            **{name: [getattr(first.summary, name), getattr(second.summary, name)] for name in SIDE_BY_SIDE},
            "flipped": [flip._asdict() for flip in self.flips],
        }


def compare(first: Run, second: Run, *, any_grader: bool = False) -> Comparison:
    """Compare two runs on the largest set of items that both have finished.

    Raises `BadInput` with the reason if they cannot be compared. With `any_grader`, their grader versions may differ.
    """
    one, other = (run.manifest for run in reconciled([first, second]))
    theirs, ours = ([row for row in map(Row.of, run.views()) if row.summary.complete] for run in (first, second))
    pairs = [(a, b) for a in theirs for b in ours if a.summary.by_item.keys() == b.summary.by_item.keys()]
    items, comparisons = _where_stopped(first, second)
    if is_stopped := len(items) > max((a.summary.items for a, _ in pairs), default=0):
        theirs, ours = ([Row.of(run.on_items(items))] for run in (first, second))
        pairs = [(theirs[0], ours[0])]
    reasons = {
        f"their tasks differ ({one.task}, {other.task})": one.task != other.task,
        f"{second.folder if theirs else first.folder} is incomplete": not (theirs and ours),
        "their data differ": one.fingerprints["data"] != other.fingerprints["data"],
        f"their items differ ({len(one.scope.items)} {one.split}, {len(other.scope.items)} {other.split})": not pairs,
        grading_difference(one, other, any_grader=any_grader): True,
    }
    if reason := next((reason for reason, holds in reasons.items() if holds), None):
        raise BadInput(f"{first.folder} and {second.folder} cannot be compared: {reason}.")
    a, b = max(pairs, key=lambda pair: (pair[0].summary.items, pair[0].summary.seeds + pair[1].summary.seeds))
    means = (Flip(item, fmean(scores), fmean(b.summary.by_item[item])) for item, scores in a.summary.by_item.items())
    flips = sorted((flip for flip in means if abs(flip.second - flip.first) > 1e-9), key=lambda f: f.second - f.first)
    if not is_stopped:
        return Comparison(a, b, difference(a.scores, b.scores), flips)
    trained = one.is_trained, other.is_trained
    return Comparison(a, b, anytime_difference(a.scores, b.scores, comparisons, trained), flips)


def _where_stopped(*runs: Run) -> tuple[list[str], int]:
    """Return the items on which to compare two runs if one was stopped, and the number of comparisons to correct for.

    Both come from the decision between the two runs, if there was one. Otherwise the items are the first ones that both
    have finished. There are no items if neither run was stopped.
    """
    if not (stopped := [run for run in runs if run.as_far_as_decided()]):
        return [], 1
    counts = [(Counter(record.item for record in run.records()), run.manifest.scope.seeds) for run in runs]
    order = stopped[0].manifest.scope.items
    shared = list(takewhile(lambda item: all(own[item] == seeds for own, seeds in counts), order))
    pair = {run.manifest.fingerprint for run in runs}
    between = (each for run in stopped for each in run.manifest.decisions if set(each.fingerprints) == pair)
    decision = next(between, None)
    return (shared[: decision.items], decision.comparisons) if decision else (shared, 1)


def grading_difference(one: Manifest, other: Manifest, *, any_grader: bool = False) -> str:
    """Say why two runs' scores do not mean the same, or return the empty string if they do."""
    if one.fingerprints.get("judge") != other.fingerprints.get("judge"):
        return "their judge models differ"
    if not any_grader and one.grader != other.grader:
        return "their graders' versions differ; use bench replay to grade both with the current one"
    return ""


def describe_comparison(comparison: Comparison) -> list[Block]:
    """Return the report that `bench compare` prints."""
    gap, rows = comparison.difference, {"A": comparison.first, "B": comparison.second}
    figures, tokens = comparison.as_dict(), columns_of([COMPARED], list(rows.values()))
    verdict = (
        "The difference is not significant." if gap.p >= ALPHA else f"B is {'better' if gap.mean > 0 else 'worse'}."
    )
    costs = [
        marked(f"{ratio:.2f} times A's {name}", name == "tokens" and comparison.tokens_estimated)
        for name, ratio in (("tokens", figures["token_ratio"]), ("latency", figures["latency_ratio"]))
        if ratio is not None
    ]
    blocks: list[Block] = [
        Heading(f"{comparison.first.manifest.task}, {gap.items} item(s)", 1),
        Table(
            [
                {
                    "Run": f"{letter}: {run_title(row, list(rows.values()))}",
                    "Mean": f"{row.summary.mean:.3f}",
                    "Seeds": str(row.summary.seeds),
                    **{heading: cell for column in tokens for heading, cell in column.cells(row).items()},
                    "Latency": "-" if row.seconds is None else f"{row.seconds:.2f} s",
                }
                for letter, row in rows.items()
            ]
        ),
        Bullets(comparison_caveats(rows)),
        Paragraph(
            f"B - A is {gap.mean:+.3f}, 95% interval {format_interval(gap.interval)}, p {format_p(gap.p)}. {verdict}"
        ),
        Paragraph(STOPPED * comparison.was_stopped),
        Paragraph(f"B uses {' and '.join(costs)}." if costs else ""),
    ]
    for name, flips in (("loses", comparison.lost), ("gains", comparison.gained)):
        blocks.append(Paragraph(f"B {name} on {len(flips)} item(s){': ' * bool(flips)}{format_flips(flips)}."))
    return blocks


def run_title(row: Row, among: Sequence[Row]) -> str:
    """Name a row by its system, its backbone and the options that distinguish it from similar rows in `among`."""
    manifest = row.manifest
    kin = [
        m.changed for m in (each.manifest for each in among) if (m.system, m.task) == (manifest.system, manifest.task)
    ]
    shown = {name: manifest.changed[name] for name in ALWAYS_SHOWN if name in manifest.changed}
    options = format_options(shown | differing(manifest.changed, kin))
    return manifest.system + f" ({options})" * bool(options) + f" on {backbone_name(row)}" * manifest.uses_model


def format_flips(flips: list[Flip], most: int = MOST_LISTED) -> str:
    """List at most `most` items with their scores in both runs, and count the rest."""
    names = [f"{flip.item} ({flip.first:.2g} to {flip.second:.2g})" for flip in flips[:most]]
    return ", ".join(names) + f", and {len(flips) - most} more (use --json to list all)" * (len(flips) > most)


def _ratio(above: float, below: float) -> float | None:
    return above / below if below else None
