"""Reading a user's file of samples, such as `bench export` writes."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from swarmboard.harness.errors import BadInput, quoted
from swarmboard.harness.models.recorded import Sample
from swarmboard.harness.storage.format import Count
from swarmboard.harness.util.files import read_text
from swarmboard.harness.util.hashing import digest
from swarmboard.harness.util.jsonl import read_json_lines

LIMIT_MB = 1024
REQUIRED = ("item", "output")
OPTIONAL: dict[str, tuple[TypeAdapter[Any], str]] = {
    "prompt_tokens": (TypeAdapter(Count), "a whole number"),
    "completion_tokens": (TypeAdapter(Count), "a whole number"),
    "truncated": (TypeAdapter(bool), "true or false"),
}
"""The further keys that a `Sample` has, each with its type and a description of that."""


class SampleFile:
    """A JSON Lines file with any number of replies to each item. A line that names no task serves every task."""

    def __init__(self, path: Path) -> None:
        self._path, self._lines = path, list[tuple[str, str, Sample]]()
        for place, line in read_json_lines(str(path), read_text(path, LIMIT_MB), REQUIRED, ["task", *OPTIONAL]):
            where = f"{path}, {place}"
            if not (isinstance(line["item"], str) and isinstance(line["output"], str | None)):
                raise BadInput(f"{where}: 'item' and 'output' must be text. Give each reply a line of its own.")
            given = {name: _value(line[name], name, where) for name in OPTIONAL if line.get(name) not in (None, "")}
            task = str(line.get("task") or "").strip().lower()
            self._lines.append((task, line["item"].strip(), Sample(line["output"] or "", **given)))
        self.checksum = digest(self._lines)
        """A hash of the samples, which does not depend on how the file is laid out."""

    def read(self, task: str) -> dict[str, list[Sample]]:
        """Return the replies to a task's items."""
        samples = defaultdict(list)
        for own, item, sample in self._lines:
            if own in ("", task.lower()):
                samples[item].append(sample)
        if not samples:
            tasks = ", ".join(sorted({own for own, *_ in self._lines})) or "none"
            raise BadInput(f"{self._path} has no samples of {task}. The tasks that it has are: {tasks}.")
        return dict(samples)


def _value(value: object, name: str, where: str) -> Any:
    kind, description = OPTIONAL[name]
    try:
        return kind.validate_python(value)
    except ValidationError:
        raise BadInput(f"{where}: {name!r} must be {description}, not {quoted(value)}.") from None
