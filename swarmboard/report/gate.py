"""The accuracy gate, which compares every run of a baseline with the newest run of the same row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from swarmboard.harness.errors import BadInput, unknown
from swarmboard.harness.storage.format import Manifest, Run, find_runs
from swarmboard.harness.storage.sequential import AnytimeDifference
from swarmboard.harness.storage.statistics import ALPHA, holm
from swarmboard.report.compare import Comparison, compare
from swarmboard.report.leaderboard import classify_runs
from swarmboard.report.rows import Row, group_by, row_key
from swarmboard.report.wording import comparison_caveats, format_interval, marked

ROUNDING = 1e-9
UNDECIDED = (
    "The run was stopped after {} items, where the change lies from {}. That leaves open whether the score has dropped "
    "by more than the tolerance of {:g}. Give `bench run` this tolerance as its --margin, and the same --baseline."
)


@dataclass(frozen=True)
class Limits:
    """The regressions that the gate tolerates. Each mapping is by task, and its key "" covers all other tasks."""

    drop: Mapping[str, float] = field(default_factory=dict)
    """The largest drop in mean score that passes. By default, any drop fails."""
    rise: Mapping[str, float] = field(default_factory=dict)
    """The largest rise in tokens that passes, as a share of the baseline's. By default, any rise passes."""
    significant: bool = False
    """Whether a drop must also be statistically significant to fail."""


@dataclass(frozen=True)
class Verdict:
    """The gate's decision on one run of the baseline."""

    baseline: Row
    comparison: Comparison | None = None
    """The comparison with the new run, or None if there is an `error`."""
    error: str = ""
    """The reason why no new run could be compared, if none could."""
    failures: Sequence[str] = ()
    """A sentence for each limit that was exceeded."""
    tolerance: float = 0
    """The drop in mean score that was allowed."""
    p: float | None = None
    """The p-value of the change, corrected for the number of rows. It is set if the verdict rests on a test."""
    detectable: float | None = None
    """A drop that would fail at least four times in five. It is set only if significance is required."""

    @property
    def outcome(self) -> str:
        """The decision in one word: "passed", "failed" or "error"."""
        return "error" if self.error else "failed" if self.failures else "passed"

    @property
    def caveats(self) -> list[str]:
        """A sentence for each of the two runs that a server or a limit held back. They do not affect the outcome."""
        pair = self.comparison
        if not pair:
            return []
        stopped = [f"It was decided on the first {pair.difference.items} items."] * pair.was_stopped
        return stopped + comparison_caveats({"Baseline": pair.first, "Now": pair.second})

    def as_dict(self) -> dict[str, Any]:
        """Return the verdict as `--json` prints it."""
        names = self.baseline.manifest.model_dump(include={"task", "system", "backbone"})
        own = {
            "outcome": self.outcome,
            "reasons": [self.error] if self.error else self.failures,
            "caveats": self.caveats,
        }
        limits = {"tolerance": self.tolerance, "corrected_p": self.p, "detectable_drop": self.detectable}
        return names | own | limits | (self.comparison.as_dict() if self.comparison else {})


def check(baseline: Path, results: Path, limits: Limits) -> list[Verdict]:
    """Return a verdict for each run under `baseline`, by comparing it with the matching run under `results`."""
    if baseline.resolve() == results.resolve():
        raise BadInput(f"{baseline} is both the baseline and the results, so the gate would always pass.")
    theirs, ours = runs_outside(baseline, but=results), runs_outside(results, but=baseline)
    current, _, incomplete = classify_runs(theirs)
    standing = {row_key(row.manifest) for row in current}
    rows = []
    unfinished = (row for row in incomplete if row_key(row.manifest) not in standing)
    for _, own in sorted(group_by([*current, *unfinished], lambda row: row_key(row.manifest)).items()):
        newest = max((row.manifest for row in own), key=lambda manifest: manifest.started)
        rows += [row for row in own if _code_hashes(row.manifest) == _code_hashes(newest)]  # one for each set of items
    tasks = {row.manifest.task.lower() for row in rows}
    if strange := {*limits.drop, *limits.rise} - {"", *tasks}:
        raise BadInput(f"A tolerance names a task that is not in the baseline. {unknown('task', min(strange), tasks)}")
    verdicts = [_paired(row, rows, ours, results) for row in rows]
    compared = [verdict.comparison for verdict in verdicts if verdict.comparison]
    chances = iter(holm([each.difference.p for each in compared]))
    return [
        _judged(verdict.baseline, each, limits, next(chances), len(compared))
        if (each := verdict.comparison)
        else verdict
        for verdict in verdicts
    ]


def exit_code(verdicts: Iterable[Verdict]) -> int:
    """Return 2 if any run could not be compared, or else 1 if any failed, or else 0."""
    return max(("passed", "failed", "error").index(verdict.outcome) for verdict in verdicts)


def runs_outside(root: Path, but: Path) -> list[Run]:
    """Return the runs under `root`, without those under `but` if that folder lies within it."""
    inner = but.resolve().is_relative_to(root.resolve())
    runs = [run for run in find_runs(root) if not (inner and run.folder.resolve().is_relative_to(but.resolve()))]
    if not runs:
        raise BadInput(f"There are no runs in {root} outside {but}.")
    return runs


def _code_hashes(manifest: Manifest) -> list[str | None]:
    return [manifest.fingerprints.get(name) for name in ("system", "prompts", "data")]


def _paired(row: Row, baseline: Sequence[Row], runs: Sequence[Run], results: Path) -> Verdict:
    """Compare a baseline row with the run of the newest code, without applying the limits yet.

    If that run is incomplete, the verdict is an error: an older run says nothing about today's code.
    """
    old = row.manifest
    # A new run may use another model, unless the baseline has a separate row for that model.
    taken = [
        other.manifest.model
        for other in baseline
        if _is_same_row(old, other.manifest) and other.manifest.model != old.model
    ]
    found = sorted(
        (run for run in runs if _is_same_row(old, run.manifest) and run.manifest.model not in taken), key=_started
    )
    if not found:
        return Verdict(row, error=f"{results} has no run of this system with the same task, backbone and options.")
    latest = found[-1].manifest
    alike = [
        run
        for run in found
        if (_code_hashes(run.manifest), row_key(run.manifest)) == (_code_hashes(latest), row_key(latest))
    ]
    newest = max(reversed(alike), key=lambda run: set(run.manifest.scope.items) == set(old.scope.items))
    if not newest.is_complete() and not newest.manifest.decisions:
        return Verdict(row, error=f"{newest.folder} is incomplete.")
    try:
        return Verdict(row, compare(row.run, newest, any_grader=True))
    except BadInput as reason:
        return Verdict(row, error=str(reason))


def _started(run: Run) -> str:
    return run.manifest.started


def _is_same_row(old: Manifest, new: Manifest) -> bool:
    return old.split == new.split and old.is_version_of(new)


def _judged(row: Row, comparison: Comparison, limits: Limits, p: float, rows: int) -> Verdict:
    """Apply the limits to a comparison. `p` is its corrected p-value, and `rows` the number of comparisons."""
    task, gap, failures = row.manifest.task.lower(), comparison.difference, []
    tolerance, rise = limits.drop.get(task, limits.drop.get("", 0)), limits.rise.get(task, limits.rise.get(""))
    if isinstance(gap, AnytimeDifference):
        outcome = gap.outcome(tolerance, one_sided=True)
        if not outcome:
            return Verdict(row, error=UNDECIDED.format(gap.items, format_interval(gap.interval), tolerance))
        has_dropped = outcome == "worse"
    else:
        has_dropped = -gap.mean > tolerance + ROUNDING and (p < ALPHA or not limits.significant)
    if has_dropped:
        failures.append(f"The score dropped by {-gap.mean:.3g}, and the tolerance is {tolerance:g}.")
    before, after = comparison.first.summary.tokens, comparison.second.summary.tokens
    if rise is not None and any(each.tokens is None for each in (comparison.first, comparison.second)):
        failures.append("The tokens cannot be compared, because a run is unmetered: it answered without a model call.")
    elif rise is not None and after > before * (1 + rise) + ROUNDING:
        old, new = (
            marked(f"{each.summary.tokens:,.1f}", each.tokens_estimated)
            for each in (comparison.first, comparison.second)
        )
        failures.append(f"Tokens per item rose from {old} to {new}, and the tolerance is {rise:.0%}.")
    if isinstance(gap, AnytimeDifference):
        return Verdict(row, comparison, "", failures, tolerance, gap.p)
    if not limits.significant:
        return Verdict(row, comparison, "", failures, tolerance)
    return Verdict(row, comparison, "", failures, tolerance, p, min(gap.detectable(ALPHA / rows) + tolerance, 1))
