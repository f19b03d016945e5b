"""Choose the tables that are written as files of their own, for a paper to `\\input`."""

from collections.abc import Iterator

from swarmboard.report.columns import CONTRASTS, CONTROLS
from swarmboard.report.controls import with_controls
from swarmboard.report.document import Table, file_names
from swarmboard.report.front import headline, main_rankings, main_table
from swarmboard.report.leaderboard import Board
from swarmboard.report.tables import contrast_lines, make_table
from swarmboard.report.wording import backbone_name, table_names

FOLDER = "tables"


def paper_tables(board: Board) -> Iterator[tuple[str, Table]]:
    """Yield the path and content of each track's main table, and of each ranking's comparisons and controls."""
    main = main_rankings(board) | ({"text": headline(board.tables)} if board.averages else {})  # with every backbone
    found = [(track, main_table(track, rankings)) for track, rankings in main.items()]
    rankings = [*board.averages, *board.rankings]
    for task, rows in zip(table_names(rankings), rankings, strict=True):
        place = f"{task} {backbone_name(rows[0])}"
        if lines := contrast_lines(rows):
            found.append((f"comparisons {place}", make_table(CONTRASTS, lines)))
        if lines := with_controls(rows, board.controls):
            found.append((f"equal cost {place}", make_table(CONTROLS, lines)))
    for name, (_, table) in zip(file_names(name for name, _ in found), found, strict=True):
        yield f"{FOLDER}/{name}.tex", table
