"""What `bench run` does, for the command line and for Python."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from swarmboard.harness.config import Settings, configure
from swarmboard.harness.errors import Incomplete, say
from swarmboard.harness.files import write_atomically
from swarmboard.harness.models.dispatch import Spent
from swarmboard.harness.plan import make_plan
from swarmboard.harness.runner import execute
from swarmboard.harness.runs import Run, find_runs
from swarmboard.report.leaderboard import Board, make_board
from swarmboard.report.markdown import FILE, render

if TYPE_CHECKING:
    import pandas as pd


def run(suite: str | Path | None = None, **settings: Any) -> "pd.DataFrame":
    """Do what `bench run` does; keywords are its flags, as in `run(system="io", task="mmlu", set={"k": 2})`.

    Returns one row per run, with what the call really sent in `.attrs["spent"]`. Raises `BadInput`, `Incomplete` or
    `SystemCrash` where the command would exit 2, 3 or 4.
    """
    import pandas as pd

    board, spent = run_settings(configure(suite, settings))
    frame = pd.DataFrame(board.as_dicts())
    frame.attrs["spent"] = vars(spent)
    return frame


def load(path: str | Path = "results") -> "pd.DataFrame":
    """The records of the runs at or under `path`: one row per run, item and seed."""
    import pandas as pd

    return pd.DataFrame(
        record.notes
        | record.metrics
        | found.manifest.model_dump(include={"task", "system", "backbone"})
        | {"run": found.folder.name}
        | record.model_dump(exclude={"notes", "metrics"})
        for found in find_runs(Path(path).expanduser())
        for _, record in sorted({(r.seed, r.item): r for view in found.views() for r in view.records()}.items())
    )


def run_settings(settings: Settings) -> tuple[Board, Spent]:
    spent = Spent()
    try:
        jobs = make_plan(settings)
        execute(jobs, use_cache=not settings.no_cache, spent=spent)
    except Incomplete as error:
        raise Incomplete(f"{error} What is done is saved: run the same command again to resume.") from error
    board = make_board(Run(job.folder, job.manifest) for job in jobs)
    write_atomically(settings.out / FILE, render(board))
    say(f"Spent {spent.tokens:,} tokens in {spent.calls:,} calls. This board is in {settings.out / FILE}.")
    return board, spent
