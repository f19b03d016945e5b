"""Reading the table in a file of questions, whichever format it has."""

import gzip
import json
import re
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from swarmboard.harness.errors import BadInput
from swarmboard.harness.util.files import read_text
from swarmboard.harness.util.jsonl import DECODER, column_names, read_json_lines, with_dictionaries
from swarmboard.tasks.own.cells import Table
from swarmboard.tasks.own.columns import Layout
from swarmboard.tasks.own.tables import read_table

LIMIT_MB = 64
"""The limit on the size of a file, and on what a compressed file holds."""
UNIQUE = ("question", "answer", "id", "group", "split")
"""The keys that an object must not have twice."""
ROW = 'a dict with "question" and "answer", or a (question, answer) pair'
TEXT_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (*TEXT_SUFFIXES, *(f"{suffix}.gz" for suffix in TEXT_SUFFIXES), ".parquet", *WORKBOOK_SUFFIXES)


def suffix_of(path: Path) -> str:
    """Return a file's suffix, such as ".jsonl.gz", or raise `BadInput` if it is not that of a format we read."""
    if found := next((suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix)), None):
        return found
    plain = ", ".join(suffix for suffix in SUFFIXES if not suffix.endswith(".gz"))
    raise BadInput(f"{path}: a task file must end in .py, {plain}. A text file may be compressed, as .gz.")


def read_file(path: Path, layout: Layout) -> Table:
    """Read a file's table, or raise `BadInput` that names the cause."""
    suffix = suffix_of(path)
    if layout.sheet and suffix not in WORKBOOK_SUFFIXES:
        raise BadInput(f"--set sheet: {path} is no workbook, and has no sheets.")
    if suffix == ".parquet" or suffix in WORKBOOK_SUFFIXES:
        from swarmboard.tasks.own import frames  # pandas is slow to import

        return (frames.read_parquet if suffix == ".parquet" else frames.read_workbook)(path, layout, LIMIT_MB)
    text = _decompressed(path) if suffix.endswith(".gz") else read_text(path, LIMIT_MB)
    if suffix.startswith((".csv", ".tsv")):
        return read_table(str(path), text, layout)
    return _read_json(str(path), text, layout, is_lines=suffix.removesuffix(".gz") != ".json")


def _decompressed(path: Path) -> str:
    try:
        with gzip.open(path, "rt", encoding="utf-8-sig") as file:
            text = file.read(LIMIT_MB * 2**20 + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"{path} cannot be decompressed: {str(error).rstrip('.')}.") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} does not hold UTF-8 text. Save it as UTF-8, and compress it again.") from error
    if len(text) > LIMIT_MB * 2**20:
        raise BadInput(f"{path} holds more than the limit of {LIMIT_MB} MB.")
    return text


def _read_json(source: str, text: str, layout: Layout, *, is_lines: bool) -> Table:
    """Read one JSON value, or one on each line. Files of either kind are published under both suffixes.

    Numbers keep their text, which pandas would round or turn into dates.
    """
    opens_list = text.lstrip().startswith("[")
    if not opens_list and (is_lines or re.match(r"\s*(?:\{.*\},?\s*\n\s*\{|$)", text)):
        return Table(source, list(read_json_lines(source, text, (), UNIQUE)))
    try:
        rows = _rows_in(source, with_dictionaries(DECODER.decode(text)), layout.header_fit)
    except json.JSONDecodeError as error:
        place = f"{source}, line {error.lineno}, column {error.colno}"
        raise BadInput(f"{place}: this is not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise BadInput(f"{source}: the JSON is nested too deeply.") from None
    return Table(source, list(as_raw_rows(source, rows)))


def _rows_in(source: str, whole: Any, fit: Callable[[list[str]], int]) -> Iterable[Any]:
    """Find the rows in a JSON value: a list, an object that holds one, or a data frame as pandas saves it."""
    if not isinstance(whole, dict):
        return whole if isinstance(whole, list) else [whole]
    parts = list(whole.values())
    if {"columns", "data"} <= whole.keys() and all(isinstance(row, list) for row in whole["data"]):
        return [dict(zip(whole["columns"], row, strict=False)) for row in whole["data"]]
    if fit(list(whole)) and all(isinstance(part, dict) for part in parts):
        return [{name: cells.get(index) for name, cells in whole.items()} for index in parts[0]]
    if fit(list(whole)) > 3 and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        return [dict(zip(whole, cells, strict=True)) for cells in zip(*parts, strict=True)]
    lists = {key: part for key, part in whole.items() if isinstance(part, list) and part and isinstance(part[0], dict)}
    if fit(list(whole)) > 3 or not (lists or all(isinstance(part, dict) for part in parts)):
        return [whole]
    if len(lists) > 1 and not {"train", "dev", "validation", "test"}.issuperset(lists):
        raise BadInput(f"{source} has several lists of rows: {', '.join(map(repr, lists))}. Save one of them alone.")
    if len(lists) > 1:
        return [{"split": key, **row} if isinstance(row, dict) else row for key, rows in lists.items() for row in rows]
    return next(iter(lists.values()), None) or [
        row if "id" in map(str.lower, row) else {"id": key, **row} for key, row in whole.items()
    ]


def as_raw_rows(source: str, rows: Iterable[Any]) -> Iterable[tuple[str, dict[str, Any]]]:
    """Yield the place of each row, such as "row 3", and its values by column. A row may be a pair."""
    for number, row in enumerate(rows):
        if isinstance(row, Sequence) and not isinstance(row, str) and len(row) == 2:
            row = {"question": row[0], "answer": row[1]}
        if not isinstance(row, Mapping):
            raise BadInput(f"{source}, row {number}: {row!r:.80} is not {ROW}.")
        names = column_names(f"{source}, row {number}", row, (), UNIQUE)
        yield f"row {number}", dict(zip(names, row.values(), strict=True))
