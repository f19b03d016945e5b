"""A table of a user's rows before anything is made of them, and the text of one of its cells."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from numbers import Number
from typing import Any

RawRow = tuple[str, Mapping[str, Any]]
"""A row that has not been checked yet: its place, such as "line 3", and its values by column name."""


@dataclass(frozen=True)
class Table:
    """The rows of a file or a function."""

    source: str
    """The name of the file or task, for error messages."""
    rows: Sequence[RawRow]
    header: Sequence[str] = ()
    """The names of the columns, if the file has a header. Otherwise each row has its own keys."""
    header_place: str = ""
    semicolons: bool = False
    """Whether semicolons separate the cells, as they do where the comma is the decimal mark."""

    @property
    def names(self) -> list[str]:
        """The names of all columns, in lower case."""
        return list(self.header or dict.fromkeys(name for _, values in self.rows for name in values))

    def column(self, name: str | None) -> list[Any]:
        """Return the cells of one column, which are None where a row has no such key."""
        return [values.get(name) if name else None for _, values in self.rows]


def text_of(cell: Any) -> str | None:
    """Return a cell's text, which is empty for a missing value. Return None for a list or any other structure."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)) or type(cell).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    if isinstance(cell, time) and not cell.second:
        return f"{cell:%H:%M}"
    is_single = isinstance(cell, str | Number | date | time) or getattr(cell, "shape", None) == ()
    return str(cell).strip() if is_single else None
