"""Reading a Parquet file or a workbook through pandas, with each cell as its author saw it."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import pandas as pd
from pyarrow import parquet

from swarmboard.harness.errors import BadInput, Failure, say, unknown
from swarmboard.tasks.own.cells import Table, text_of
from swarmboard.tasks.own.columns import Layout
from swarmboard.tasks.own.tables import LINES_BEFORE_HEADER

MOST_CELLS = 5_000_000
Grid = list[list[Any]]


def read_parquet(path: Path, layout: Layout, limit_mb: int) -> Table:
    with _reading(path, "a Parquet file", limit_mb):
        facts = parquet.read_metadata(path)
        _check_size(path, sum(facts.row_group(at).total_byte_size for at in range(facts.num_row_groups)), limit_mb)
        _check_cells(path, facts.num_rows * facts.num_columns)
        # With Arrow's types, a column of whole numbers stays whole although it has a gap.
        frame = pd.read_parquet(path, dtype_backend="pyarrow")
        frame = frame.reset_index() if any(frame.index.names) else frame
        names = [str(name).strip().lower() for name in frame.columns]
        columns = [_cells_of(frame.iloc[:, at]) for at in range(len(names))]
    rows = (dict(zip(names, cells, strict=True)) for cells in zip(*columns, strict=True))
    filled = [(f"row {at}", row) for at, row in enumerate(rows) if any(text_of(cell) != "" for cell in row.values())]
    return Table(str(path), filled, names)


def _cells_of(column: "pd.Series[Any]") -> list[Any]:
    digits = 7 if str(column.dtype).startswith("float[") else 15
    return [f"{cell:.{digits}g}" if isinstance(cell, float) and cell == cell else cell for cell in column.tolist()]


def read_workbook(path: Path, layout: Layout, limit_mb: int) -> Table:
    """Read the sheet that has the questions, below any title."""
    with _reading(path, "a workbook", limit_mb):
        if is_zipfile(path):
            with ZipFile(path) as archive:
                _check_size(path, sum(each.file_size for each in archive.infolist()), limit_mb)
        keeps_formats = path.suffix.lower() in (".xlsx", ".xlsm")
        settings: Any = {"engine": "openpyxl", "engine_kwargs": {"read_only": False}}  # so it knows merged cells
        with pd.ExcelFile(path, **settings if keeps_formats else {"engine": "calamine"}) as book:
            grids = {str(name): _grid(path, book, name, keeps_formats) for name in book.sheet_names}
    headers = {name: _header(grid, layout) for name, grid in grids.items()}
    sheet = _chosen_sheet(path, {name: fit for name, (fit, _) in headers.items()}, layout.sheet)
    source, grid, first = f"{path}, sheet {sheet!r}", grids[sheet], headers[sheet][1]
    names = [(text_of(cell) or "").lower() for cell in grid[first]] if grid else []
    rows = [
        (f"row {number}", dict(zip(names, cells, strict=True)))
        for number, cells in enumerate(grid[first + 1 :], first + 2)
        if any(map(text_of, cells)) and cells != grid[first]
    ]
    _warn_of_dates(source, rows)
    return Table(source, rows, names, f"row {first + 1}")


def _grid(path: Path, book: pd.ExcelFile, sheet: Any, keeps_formats: bool) -> Grid:
    """Return a sheet's cells. A number is given as text, and as a code, percentage or fraction if shown so."""
    styled = book.book[sheet] if keeps_formats else None
    if styled:
        _check_cells(path, styled.max_row * styled.max_column)
    frame = book.parse(sheet, header=None, dtype=object, na_filter=False)
    _check_cells(path, frame.size)
    grid = [_cells_of(row) for _, row in frame.iterrows()]
    for cell in (cell for row in styled.iter_rows() for cell in row) if styled else ():
        if type(cell.value) in (int, float) and (shown := _as_shown(cell.value, cell.number_format)):
            grid[cell.row - 1][cell.column - 1] = shown
    for merged in styled.merged_cells.ranges if styled else ():  # as a passage is beside its questions
        for row, column in merged.cells:
            if row <= len(grid) and column <= len(grid[0]):
                grid[row - 1][column - 1] = grid[merged.min_row - 1][merged.min_col - 1]
    return grid


def _as_shown(number: float, pattern: str) -> str:
    if re.fullmatch(r"(?:#\\? )?\?+/\?+", pattern):
        return str(Fraction(number).limit_denominator(1000))
    if re.fullmatch(r"[#0,.]+ ?%", pattern):
        return f"{number * 100:.13g}%"
    return f"{int(number):0{len(pattern)}d}" if re.fullmatch("00+", pattern) and number == int(number) else ""


def _header(grid: Grid, layout: Layout) -> tuple[int, int]:
    """Return how well the row that is most like a header fits, and its index."""
    rows = [[text_of(cell) or "" for cell in cells] for cells in grid[:LINES_BEFORE_HEADER]]
    fits = [(layout.header_fit(cells), len(set(filter(None, cells))) > 1) for cells in rows] or [(0, False)]
    return max(fits)[0], fits.index(max(fits))


def _chosen_sheet(path: Path, fits: dict[str, int], given: str | None) -> str:
    if given:
        if named := [name for name in fits if name.strip().lower() == given.strip().lower()]:
            return named[0]
        raise BadInput(f"{path}: {unknown('sheet', given, fits)}")
    if len(usable := [name for name, fit in fits.items() if fit > 3]) > 1:
        raise BadInput(
            f"{path} has questions on the sheets {', '.join(map(repr, usable))}. Choose with --set sheet=NAME."
        )
    return max(fits, key=fits.__getitem__)


def _warn_of_dates(source: str, rows: list[tuple[str, dict[str, Any]]]) -> None:
    """Warn of a column that mixes dates with other values, because a spreadsheet turns a typed 3/4 into a date."""
    for name in rows[0][1] if rows else ():
        dated = [place for place, cells in rows if isinstance(cells[name], datetime)]
        if dated and any(text_of(cells[name]) and not isinstance(cells[name], datetime) for _, cells in rows):
            say(
                f"Warning: {source}: the column {name!r} has a date in {', '.join(dated[:10])}. If a fraction such as "
                "3/4 was typed there, format the column as text and type it again."
            )


@contextmanager
def _reading(path: Path, kind: str, limit_mb: int) -> Iterator[None]:
    """Turn whatever a library raises about a damaged file into a message."""
    try:
        _check_size(path, path.stat().st_size, limit_mb)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions that do not matter here
            yield
    except Failure:
        raise
    except Exception as error:
        raise BadInput(f"{path} cannot be read as {kind}: {str(error).rstrip('.')[:200]}.") from error


def _check_size(path: Path, size: int, limit_mb: int) -> None:
    if size > limit_mb * 2**20:
        raise BadInput(f"{path} holds more than the limit of {limit_mb} MB.")


def _check_cells(path: Path, count: int) -> None:
    if count > MOST_CELLS:
        raise BadInput(f"{path} has more than the limit of {MOST_CELLS:,} cells.")
