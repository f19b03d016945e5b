"""`bench export`: finding the run that a user names, and choosing the kind of file to write for it."""

from pathlib import Path

from swarmboard.harness.errors import BadInput, unknown
from swarmboard.report.lookup import NoSuchRun, named_run
from swarmboard.report.own_samples import SampleExport, export_pool
from swarmboard.report.samples import TASK, Exported, export_samples

SAMPLES, HUMAN_EVAL = FORMATS = ("samples", "human-eval")


def export_run(name: str, format_: str | None, seed: int | None, out: Path) -> Exported | SampleExport:
    """Export the run `name`, which is a folder or a system. Without a format, a HumanEval run goes to human-eval."""
    if (kind := format_ and format_.lower()) not in (None, *FORMATS):
        raise unknown("format", str(format_), FORMATS)
    if out.suffix == ".gz":
        raise BadInput(f"--out {out}: samples are written as plain JSON lines. Name a .jsonl file.")
    if kind != SAMPLES:
        try:
            return export_samples(named_run(name, TASK, lambda manifest: manifest.task == TASK, "exported"), seed, out)
        except NoSuchRun:
            if kind == HUMAN_EVAL:
                raise
    return export_pool(named_run(name, "any task", lambda _: True, "exported"), seed, out)
