"""Put what a leaderboard's tests have found into sentences."""

from collections.abc import Sequence

from swarmboard.harness.storage.format import NO_BACKBONE
from swarmboard.harness.storage.statistics import ALPHA, Difference, difference
from swarmboard.report.controls import with_controls
from swarmboard.report.rows import FEWEST_TO_RANK, Row
from swarmboard.report.wording import backbone_names, listed, marked, table_names

MOST_FINDINGS = 6
"""At most this many differences are described, so that the findings can be read in a minute."""
HELD_BACK = ("truncated", "overflow", "refused", "limit")
"""The statuses of items that a limit or a refusal has left without an answer."""
NOTABLE_SHARE = 0.05
"""A finding mentions those items if the losing row has at least this share of them."""


def findings(rankings: Sequence[Sequence[Row]], controls: Sequence[Row]) -> list[str]:
    """Describe the significant differences in these rankings, and name those in which there is none."""
    found: list[str] = []
    open_questions: dict[str, list[str]] = {}
    backbones = backbone_names(rankings)
    several = len(set(backbones) - {NO_BACKBONE}) > 1
    for task, backbone, rows in zip(table_names(rankings), backbones, rankings, strict=True):
        place = f"{task} with {backbone}" if several and backbone != NO_BACKBONE else task
        place = f"{task}, averaged over {len(rows[0].parts)} models" if rows[0].parts else place
        controlled = with_controls(rows, controls) if rows[0].can_rank else []
        if not rows[0].can_rank:
            open_questions.setdefault(f"With fewer than {FEWEST_TO_RANK} items, nothing is ranked on", []).append(place)
        elif sentences := _planned(rows) or _of_the_best(rows):
            found += [f"On {place}, {sentence}." for sentence in sentences]
        elif sum(not row.manifest.ceiling for row in rows) > 1:
            open_questions.setdefault("The best system is not shown to beat any other on", []).append(place)
        if winners := [row for row in controlled if row.contrast.p < ALPHA and row.contrast.gain.mean > 0]:
            gains = (f"{row.label} beats voting at equal cost {_by(row.contrast.gain)}" for row in winners)
            found += [f"On {place}, {gain}." for gain in gains]
        elif controlled:
            open_questions.setdefault("No method is shown to beat voting at equal cost on", []).append(place)
    found = list(dict.fromkeys(found))  # two embodied boards can share their best rows
    more = [f"The tables of each task have {len(found) - MOST_FINDINGS} more."] * (len(found) > MOST_FINDINGS)
    rest = [f"{opening} {listed(list(dict.fromkeys(places)))}." for opening, places in open_questions.items()]
    return [*found[:MOST_FINDINGS], *more, *rest] or ["No task has two systems to compare."]


def _planned(rows: Sequence[Row]) -> list[str]:
    """Describe the significant ones of the planned comparisons, each from its winner's side."""
    pairs = ((row, each) for row in rows for each in row.contrasts if each.p < ALPHA)
    return [_beats(*((row, each.row) if each.gain.mean > 0 else (each.row, row))) for row, each in pairs]


def _of_the_best(rows: Sequence[Row]) -> list[str]:
    """Compare the best row with the strongest one that it significantly beats, and with a much cheaper tied one."""
    rivals = sorted((row for row in rows if row.competes), key=lambda row: (row.p is not None, -row.mean))
    if not (beaten := next((row for row in rivals if not row.tied), None)):
        return []
    best, level = rivals[0], [row for row in rivals[1:] if row.tied]
    sentence = _beats(best, beaten) + f"; it is not told apart from {len(level)} other(s)" * bool(level)
    # Keep the rows that do not differ significantly from the best, even without Holm's correction.
    close = [row for row in level if row.tokens is not None and difference(row.scores, best.scores).p >= ALPHA]
    all_priced = all(row.dollars for row in close)
    cheapest = min(close, key=lambda row: (all_priced and row.dollars) or row.summary.tokens, default=best)
    if not 0 < cheapest.summary.tokens <= best.summary.tokens / 2:
        return [sentence]
    gap = _by(difference(cheapest.scores, best.scores))
    return [f"{sentence}. Of those, {cheapest.label} trails it {gap}{_at_cost(cheapest, best)}"]


def _beats(winner: Row, loser: Row) -> str:
    sentence = f"{winner.label} beats {loser.label} {_by(difference(loser.scores, winner.scores))}"
    return sentence + _at_cost(winner, loser) + _held_back(loser)


def _at_cost(row: Row, other: Row) -> str:
    estimated = row.tokens_estimated or other.tokens_estimated
    if row.dollars and other.dollars:
        return f", at {marked(_times(row.dollars / other.dollars), estimated)} times the price"
    if row.summary.tokens and other.summary.tokens:
        return f", at {marked(_times(row.summary.tokens / other.summary.tokens), estimated)} times the tokens"
    return ""


def _held_back(loser: Row) -> str:
    """Say so if a row has lost many answers to a limit or a refusal, which says little about its method."""
    share = sum(loser.summary.statuses.get(status, 0) for status in HELD_BACK) / loser.summary.records
    if share < NOTABLE_SHARE:
        return ""
    return f", but a limit or a refusal left {share:.0%} of the loser's items without an answer"


def _by(gain: Difference) -> str:
    low, high = gain.interval
    return f"by {100 * gain.mean:.1f} points, interval {100 * low:.1f} to {100 * high:.1f}"


def _times(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2g}"
