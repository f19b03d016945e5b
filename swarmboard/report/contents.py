"""Assemble the whole leaderboard as one document, for the terminal and LaTeX."""

from swarmboard.report.columns import INCOMPLETE
from swarmboard.report.decisions import decided
from swarmboard.report.document import Block, Bullets, Heading, Paragraph
from swarmboard.report.embodied.sections import EMBODIED_NOTES, EMBODIED_TABLES, scene_overview, scene_sections
from swarmboard.report.front import MARKS, front
from swarmboard.report.leaderboard import Board
from swarmboard.report.tables import legend, make_table
from swarmboard.report.text_sections import TEXT_TABLES, by_backbone, overview_section, task_sections
from swarmboard.report.wording import ESTIMATE_LEGEND, price_legend


def contents(board: Board, *, brief: bool = False) -> list[Block]:
    """Return the leaderboard as a list of blocks, which any format can render.

    Args:
        board: The rows to show.
        brief: Whether to leave out what is too long for a terminal: the front page, the tables that an average
            stands for, the scores by subject and the papers' figures.
    """
    blocks: list[Block] = [Heading("Leaderboard", 1), *(() if brief else front(board))]
    for tables in by_backbone([*board.averages, *(board.unaveraged if brief else board.tables)]):
        blocks += [*overview_section(tables), *task_sections(tables, board.controls, brief=brief)]
    for group in board.embodied:
        blocks += [*scene_overview(group), *scene_sections(group)]
    if board.rankings:
        blocks += [Heading("Legend"), board_legend(board)]
    return [*blocks, *leftovers(board), *(() if brief else papers_figures(board))]


def leftovers(board: Board) -> list[Block]:
    """List the runs that were stopped or have not finished, and count those that newer ones have replaced."""
    blocks = decided(board.stopped)
    if board.incomplete:
        blocks += [Heading("Incomplete runs, which are not ranked"), make_table(INCOMPLETE, board.incomplete)]
    if older := len(board.superseded):
        blocks.append(Paragraph(f"{older} older run(s) of these rows are not shown. To list them, use bench runs."))
    return blocks


def papers_figures(board: Board) -> list[Block]:
    """Return the tables that the papers report for the board's tasks."""
    from swarmboard.report.reported import reported  # pandas is slow to import

    return list(reported(board))


def board_legend(board: Board) -> Bullets:
    """Explain the text track's columns, and then those that the embodied track adds."""
    text = legend(TEXT_TABLES, [row for table in board.tables for row in table])
    embodied = legend(EMBODIED_TABLES, [row for group in board.embodied for table in group.tables for row in table])
    rows = [row for table in (*board.rankings, board.controls) for row in table]
    marks = MARKS + [ESTIMATE_LEGEND] * any(row.tokens_estimated or row.training_estimated for row in rows)
    columns = dict.fromkeys([*text, *embodied])
    return Bullets([*marks, *columns, *price_legend(rows), *(EMBODIED_NOTES if embodied else ())])
