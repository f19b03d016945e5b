"""The one run that a user means, by its folder or by its system."""

from collections.abc import Callable
from pathlib import Path

from swarmboard.harness.errors import BadInput, unknown
from swarmboard.harness.runs import Manifest, Run, find_runs

RESULTS = Path("results")


def named_run(name: str, kind: str, fits: Callable[[Manifest], bool], use: str) -> Run:
    """Among the runs that fit. `kind` and `use` say, for errors, which those are and what is done with them."""
    folder = Path(name).expanduser()
    if not folder.is_dir() and len(folder.parts) > 1:
        raise BadInput(f"{name} is no folder.")
    root = folder if folder.is_dir() else RESULTS
    runs = [run for run in find_runs(root) if fits(run.manifest)]
    if not runs:
        raise BadInput(f"{root} holds no run of {kind}, and only those can be {use}.")
    named = [run for run in runs if folder.is_dir() or run.manifest.system.lower() == name.lower()]
    if not named:
        raise unknown(f"folder or {kind} system", name, {run.manifest.system for run in runs})
    if len(named) > 1:
        raise BadInput(f"{name} stands for several runs. Name one: {', '.join(str(run.folder) for run in named)}.")
    return named[0]
