"""Read a CSV or TSV file of questions, as a spreadsheet saves it or a person types it."""

import csv
import re
from collections.abc import Iterator
from itertools import zip_longest

from swarmboard.harness.errors import BadInput
from swarmboard.tasks.own.cells import RawRow, Table
from swarmboard.tasks.own.columns import Layout

SEPARATORS = ",;\t|"
LINES_BEFORE_HEADER = 100
"""The number of lines at the top of a file among which the header is looked for."""
LONGEST_CELL = 2**31 - 1
"""Replaces the csv module's limit of 128 KB for a cell. The size of the whole file is limited instead."""


def read_table(source: str, text: str, layout: Layout) -> Table:
    """Find the table in a file's text and return it. `source` names the file in error messages."""
    lines = text.split("\n")
    first, separator = _find_header(lines, layout)
    records = _records(source, "\n".join(lines[first:]), separator, first + 1)
    # The rules and code fences of pasted Markdown count as blank rows.
    rows = [(line, cells) for line, cells in records if any(cell.strip("-:`") for cell in cells)]
    if not rows:
        return Table(source, [])
    (header_line, header), *rows = rows
    names = [name.lower() for name in header]
    # An empty surplus cell is harmless padding, or the sign of an unquoted separator that shifted the row. It is taken
    # for padding if the last column cannot be empty, or if all rows have the same length.
    padding_is_safe = layout.header_fit(names[-1:]) > 0 or len({len(cells) for _, cells in rows}) == 1
    entries: list[RawRow] = []
    for line, cells in rows:
        if (surplus := cells[len(names) :]) and (any(surplus) or not padding_is_safe):
            raise BadInput(
                f"{source}, line {line}: {len(cells)} cells, but the header has {len(names)} columns. "
                f"Put double quotes around a cell that holds {'a comma' if separator == ',' else repr(separator)}."
            )
        if cells != header:  # the header repeats where two files were joined
            entries.append((f"line {line}", dict(zip_longest(names, cells, fillvalue=""))))
    return Table(source, entries, names, f"line {header_line}", semicolons=separator == ";")


def _find_header(lines: list[str], layout: Layout) -> tuple[int, str]:
    """Return the index of the header line, and the separator.

    The first pair that looks most like a header wins. In a tie, one that gives several cells is preferred.
    """
    declared = re.match(r'"?sep="?([^"])', lines[0], re.IGNORECASE)
    separators = SEPARATORS + (declared[1] if declared else "")

    def fit(candidate: tuple[int, str]) -> tuple[int, bool]:
        names = [cell.strip().lower().strip('" ') for cell in lines[candidate[0]].split(candidate[1])]
        return layout.header_fit(names), sum(map(bool, names)) > 1

    indices = range(bool(declared), min(len(lines), LINES_BEFORE_HEADER))
    return max(((index, separator) for index in indices for separator in separators), key=fit, default=(1, ","))


def _records(source: str, text: str, separator: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the number of the line on which each row starts, and its cells."""
    lines = (f"{line}\n" for line in _with_standard_quotes(text, separator).split("\n"))
    reader = csv.reader(lines, delimiter=separator, strict=True)  # without strict, an open quote swallows later rows
    line, usual_limit = first_line, csv.field_size_limit(LONGEST_CELL)
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = first_line + reader.line_num
    except csv.Error:
        raise BadInput(
            f"{source}, line {line}: a quote is not closed where its cell ends. "
            'Close it, and write a quote inside a quoted cell twice ("").'
        ) from None
    finally:
        csv.field_size_limit(usual_limit)  # the limit is shared by the whole process


def _with_standard_quotes(text: str, separator: str) -> str:
    """Rewrite three kinds of cell that the csv module would refuse or misread.

    They are a quoted cell with spaces around it, Excel's `="007"`, and prose such as `"Up" is by whom?`.
    """

    def rewrite(match: re.Match[str]) -> str:
        cell = match["quoted"] or match["other"].strip()
        is_prose = cell.count('"') % 2 == 0 and not cell.endswith('"')
        return '"' + cell.replace('"', '""') + '"' if is_prose else cell

    end = re.escape(separator) + r"\n"
    spaces = rf"[^\S{end}]*+"
    quoted = rf'=?(?P<quoted>"(?:[^"]++|"")*+"){spaces}(?![^{end}])'
    return re.sub(rf'(?<![^{end}]){spaces}(?:{quoted}|(?P<other>"[^{end}]*+))', rewrite, text)
