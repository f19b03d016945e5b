"""List the runs under a folder, and find the run that a user names by its folder or its system."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from swarmboard.harness.errors import BadInput, hint, unknown
from swarmboard.harness.storage.format import Manifest, Run, find_runs
from swarmboard.harness.util.names import PROGRAM, as_path, hint_at_path
from swarmboard.report.leaderboard import classify_runs
from swarmboard.report.rows import group_by, row_key

RESULTS = Path("results")


class NoSuchRun(BadInput):
    """No run of the kind that was asked for has the name that the user gave."""


def named_run(name: str, kind: str, fits: Callable[[Manifest], bool], use: str, results: Path = RESULTS) -> Run:
    """Find the one run that a user's argument names, or raise `BadInput`.

    Args:
        name: A run's folder, or the name of its system.
        kind: A description of the runs that fit, such as "humaneval", for error messages.
        fits: A function that says whether a run may be chosen.
        use: What will be done with the run, such as "exported", for error messages.
        results: The folder in which to look for a system's runs.
    """
    folder = as_path(name)
    if not folder.is_dir() and len(folder.parts) > 1 and not name.startswith(PROGRAM):
        raise BadInput(f"{name} is not a folder.{hint_at_path(folder)}")
    root = folder if folder.is_dir() else results
    found = find_runs(root)
    if not (runs := [run for run in found if fits(run.manifest)]):
        kinds = {run.manifest.task for run in found} | {f"{r.manifest.task} on {r.manifest.backbone}" for r in found}
        raise NoSuchRun(f"{root} holds no run of {kind}, and only those can be {use}.{hint(kind, kinds)}")
    named = _newest([run for run in runs if folder.is_dir() or run.manifest.system.lower() == name.lower()])
    if not named:
        raise NoSuchRun(str(unknown("folder or system", name, {run.manifest.system for run in runs})))
    if len(named := [run for run in named if not run.manifest.control] or named) > 1:
        raise BadInput(
            f"{name} matches several runs. Name one of their folders: {', '.join(str(run.folder) for run in named)}."
        )
    return named[0]


def check_seed(run: Run, seed: int | None) -> None:
    """Raise `BadInput` if `--seed` names a seed that the run does not have."""
    if seed is not None and seed not in range(seeds := run.manifest.scope.seeds):
        raise BadInput(f"--seed {seed}: {run.folder} has seeds 0 to {seeds - 1}.")


def runs_to_replay(name: str) -> list[Run]:
    """Return all current runs under the folder `name`, or the one run of the system `name`."""
    folder = as_path(name)
    runs = find_runs(folder) if folder.is_dir() else [named_run(name, "any task", lambda _: True, "replayed")]
    if not (current := classify_runs(runs)[0]):
        raise BadInput(f"{name} has no complete run. Run its command again to finish it.")
    return sorted((row.run for row in current), key=lambda run: run.folder)


def listing(results: Path) -> list[dict[str, Any]]:
    """Return a line for each run under `results`, as `bench runs` prints them."""
    states = zip(("current", "superseded", "incomplete"), classify_runs(find_runs(results)), strict=True)
    lines = [
        {
            "folder": str(row.run.folder),
            "state": ("decided" if state == "incomplete" and row.manifest.decisions else state)
            + ", scripted" * row.manifest.is_scripted
            + ", control" * row.manifest.control,
            "records": f"{row.summary.records}/{row.summary.items * row.summary.seeds}",
            "median": round(row.summary.median or 0, 3) if row.summary.complete else None,
            "started": row.manifest.started[:16],
            "options": row.manifest.changed,
        }
        for state, rows in states
        for row in rows
    ]
    return sorted(lines, key=lambda line: (line["folder"], line["started"]))


def _newest(runs: list[Run]) -> list[Run]:
    """Return each row's newest complete or decided run, or its newest run if there is none."""

    def rank(run: Run) -> tuple[bool, str]:
        return bool(run.manifest.decisions) or run.is_complete(), run.manifest.started

    versions = group_by(runs, lambda run: row_key(run.manifest))
    return [own[0] if len(own) == 1 else max(own, key=rank) for own in versions.values()]
