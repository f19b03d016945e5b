"""The text track's part of the leaderboard: for each backbone, an overview and then the tables of each task."""

from collections.abc import Iterator, Sequence
from statistics import fmean, stdev

from swarmboard.report.columns import CONTROLS, COSTS, OVERVIEW, SCORES, SELECTOR
from swarmboard.report.controls import unmatched, with_controls
from swarmboard.report.document import Block, Bullets, Heading, Paragraph, Table, TableLine
from swarmboard.report.leaderboard import Board, shared_options
from swarmboard.report.rows import Row, group_by, model_key
from swarmboard.report.tables import columns_of, explained_table, make_table, overview, planned_comparisons
from swarmboard.report.wording import (
    backbone_name,
    comparison_caveats,
    format_number,
    format_options,
    notes,
    small_sample_warning,
)

TEXT_TABLES = (SCORES, COSTS)
"""The tables that every text task has."""
FEWEST_IN_SUBJECT = 10
"""A subject with fewer items than this has no line of its own, because its score would be mostly noise."""


def text_sections(board: Board, *, brief: bool) -> Iterator[Block]:
    """Yield the sections of the text track. With `brief`, leave out the scores by subject or subtask."""
    for tables in group_by(board.tables, lambda table: model_key(table[0])).values():
        if len(tables) > 1:
            yield from _overview_section(tables)
        for rows in tables:
            yield from _task_section(rows)
            yield from planned_comparisons(rows)
            if selectors := [row for row in rows if row.summary.selection]:
                yield from explained_table(SELECTOR, selectors)
            if controlled := with_controls(rows, board.controls):
                yield Heading("Against self-consistency at equal cost", 3)
                yield from explained_table(CONTROLS, controlled)
                controls = {f"The control of {row.label}": row.contrast.row for row in controlled}
                yield Bullets(comparison_caveats(controls))
            yield from map(Paragraph, unmatched(rows, board.controls))
            yield from small_sample_warning(rows[0].summary.items)
            if not brief:
                yield from _by_subject(rows)


def _overview_section(tables: Sequence[Sequence[Row]]) -> Iterator[Block]:
    columns = columns_of([OVERVIEW], [row for rows in tables for row in rows])
    yield from (Heading(f"Systems by tasks on {backbone_name(tables[0][0])}"), overview(tables, columns))
    *first, last = (column.heading for column in columns)
    headings = f"{', '.join(first)} and {last}"
    yield Paragraph(f"{headings} are means over the tasks, for the systems that have run them all.")


def _task_section(rows: Sequence[Row]) -> Iterator[Block]:
    manifest, shared = rows[0].manifest, shared_options(rows)
    about = [f"{rows[0].summary.items} {manifest.split} item(s)", manifest.engine, manifest.model.get("dtype")]
    yield Heading(f"{manifest.task} on {backbone_name(rows[0])}")
    yield Paragraph("; ".join(filter(None, [*about, format_options(shared)])) + ".")
    yield from (make_table(kind, rows) for kind in TEXT_TABLES)
    remarks = []
    for row in rows:
        own = {name: value for name, value in row.manifest.changed.items() if name not in shared}
        if found := notes(row, own, skip={"graph"} if row.summary.selection else ()):
            remarks.append(f"{row.label}: {'; '.join(found)}.")
    yield Bullets(remarks)


def _by_subject(rows: Sequence[Row]) -> list[Block]:
    """Return the table that has a line for each subject with enough items, and a column for each row."""
    groups = rows[0].summary.group_items
    lines: list[TableLine] = [
        {"Group": name, "Items": str(len(items)), **{row.label: _subject_score(row, name, items) for row in rows}}
        for name, items in groups.items()
        if len(items) >= FEWEST_IN_SUBJECT
    ]
    small = len(groups) - len(lines)
    remark = f"{small} group(s) with fewer than {FEWEST_IN_SUBJECT} items are left out." if small else ""
    return [Heading("By subject or subtask", 3), Table(lines), *[Paragraph(remark)] * bool(small)] if lines else []


def _subject_score(row: Row, name: str, items: Sequence[str]) -> str:
    if row.stat == "median":
        return format_number(row.summary.groups.get(name), ".3f")
    seeds = list(map(fmean, zip(*(row.summary.by_item[item] for item in items), strict=True)))
    return f"{fmean(seeds):.3f}" + (f" ± {stdev(seeds):.3f}" if len(seeds) > 1 else "")
