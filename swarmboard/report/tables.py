"""Build a leaderboard's tables and legends from its list of columns."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import fmean

from swarmboard.report.columns import COLUMNS, CONTRASTS, Column, score_cell
from swarmboard.report.document import Block, Heading, Paragraph, Table, TableLine
from swarmboard.report.rows import Row, group_by
from swarmboard.report.wording import table_names


def columns_of(kinds: Collection[str], rows: Sequence[Row]) -> list[Column]:
    """Return the columns that these kinds of table (such as `SCORES`) show for at least one of the rows."""
    return [column for column in COLUMNS if set(kinds) & set(column.tables) and any(map(column.applies_to, rows))]


def make_table(kind: str, rows: Sequence[Row]) -> Table:
    """Build one kind of table (such as `SCORES`), with a line for each row."""
    columns = columns_of([kind], rows)
    lines = [
        {heading: cell for column in columns if column.when(row) for heading, cell in column.cells(row).items()}
        for row in rows
    ]
    return Table(lines, {column.heading: column.legend for column in columns if column.legend})


def legend(kinds: Collection[str], rows: Sequence[Row]) -> list[str]:
    """Return the sentences that explain the columns which these kinds of table show for the rows."""
    return [column.legend for column in columns_of(kinds, rows) if column.legend]


def explained_table(kind: str, rows: Sequence[Row]) -> list[Block]:
    """Return a table with its own legend below it."""
    return [make_table(kind, rows), Paragraph(" ".join(legend([kind], rows)))]


def planned_comparisons(ranking: Sequence[Row]) -> list[Block]:
    """Return the section that has a line for each of a ranking's contrasts. It is empty if there are none."""
    lines = [replace(row, compared=contrast) for row in ranking for contrast in row.contrasts]
    return [Heading("Planned comparisons", 3), *explained_table(CONTRASTS, lines)] if lines else []


def overview(rankings: Sequence[Sequence[Row]], columns: Sequence[Column] = ()) -> Table:
    """Build the table of systems by tasks (or scenes), with one score in each cell.

    Systems that have run more tasks come first, because means over different tasks cannot be compared.

    Args:
        rankings: The rows of each task.
        columns: Further columns, which are summarised over the tasks for the systems that have run them all.
    """
    by_label, names = group_by((row for rows in rankings for row in rows), lambda row: row.label), table_names(rankings)

    def order(label: str) -> tuple[int, bool, int, float, str]:
        rows = by_label[label]
        return rows[0].position, rows[0].manifest.ceiling, -len(rows), -fmean(row.mean for row in rows), label

    lines: dict[str, TableLine] = {
        label: {"System": label, **dict.fromkeys(names, "-")} for label in sorted(by_label, key=order)
    }
    for name, rows in zip(names, rankings, strict=True):
        for row in rows:
            lines[row.label][name] = score_cell(row)
    complete = {label: rows for label, rows in by_label.items() if len(rows) == len(rankings)}
    for label, rows in complete.items():
        lines[label] |= {column.heading: column.overview_cell(rows, complete.values()) for column in columns}
    return Table(list(lines.values()))
