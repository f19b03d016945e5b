"""A task from a file of questions and answers."""

from pathlib import Path

from swarmboard.harness.errors import BadInput
from swarmboard.harness.files import read_text
from swarmboard.harness.registry import TASKS
from swarmboard.tasks.decorator import task
from swarmboard.tasks.json_lines import FORM, read_json_lines
from swarmboard.tasks.own import Task
from swarmboard.tasks.rows import checked_rows
from swarmboard.tasks.tables import read_table

LIMIT_MB = 64
READERS = {".csv": read_table, ".tsv": read_table, ".jsonl": read_json_lines, ".ndjson": read_json_lines}
ADVICE = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods", ".numbers"), 'Save the sheet as "CSV UTF-8".'),
    ".json": f"Save it as .jsonl, with no array around the rows. {FORM}",
}


def from_file(path: Path) -> type[Task]:
    suffix, stem = path.suffix.lower(), path.stem.lower()
    if suffix not in READERS:
        advice = ADVICE.get(suffix, "Save it as one of those, with the columns question and answer.")
        raise BadInput(f"{path}: a task file must end in .py, {', '.join(READERS)}. {advice}")
    rows = checked_rows(str(path), READERS[suffix](str(path), read_text(path, LIMIT_MB)))

    # What it closes over is fingerprinted, so a changed group or split makes another run too.
    def questions() -> list[dict[str, str]]:
        """Questions and answers from a file."""
        return [row._asdict() for row in rows]

    return task(questions, name=stem + suffix if stem in TASKS else stem)
