"""Assemble the whole leaderboard from its sections."""

from collections.abc import Sequence

from swarmboard.report.columns import INCOMPLETE, SAME
from swarmboard.report.document import Block, Bullets, Heading, Paragraph, Picture
from swarmboard.report.embodied.sections import EMBODIED_NOTES, EMBODIED_TABLES, embodied_sections
from swarmboard.report.leaderboard import Board
from swarmboard.report.rows import FEWEST_TO_RANK
from swarmboard.report.tables import legend, make_table
from swarmboard.report.text_sections import TEXT_TABLES, text_sections
from swarmboard.report.wording import ESTIMATE_LEGEND, price_legend

MARKS = [
    "A bold score is the best on its task, and one in italics is not significantly different from the best. Nothing "
    f"is marked on fewer than {FEWEST_TO_RANK} items.",
    f"{SAME} marks a row whose seeds all gave the same answers, so that they amount to a single run.",
]
"""The part of the legend that explains how scores are marked."""


def contents(board: Board, *, brief: bool = False, plots: Sequence[Picture] = ()) -> list[Block]:
    """Return the leaderboard as a list of blocks, which any format can render.

    Args:
        board: The rows to show.
        brief: Whether to leave out what is too long for a terminal: the scores by subject and the papers' figures.
        plots: The plots to link to.
    """
    blocks = [Heading("Leaderboard", 1), *text_sections(board, brief=brief), *embodied_sections(board.embodied)]
    if board.rankings:
        blocks += [Heading("Legend"), _board_legend(board)]
    if plots:
        blocks += [Heading("Plots"), *plots]
    if board.incomplete:
        blocks += [Heading("Incomplete runs, which are not ranked"), make_table(INCOMPLETE, board.incomplete)]
    if board.superseded:
        blocks.append(
            Paragraph(
                f"{len(board.superseded)} older run(s) of these rows are not shown. To list them, use bench runs."
            )
        )
    if not brief:
        from swarmboard.report.reported import reported  # pandas is slow to import

        blocks += reported(board)
    return blocks


def _board_legend(board: Board) -> Bullets:
    """Explain the text track's columns, and then those that the embodied track adds."""
    text = legend(TEXT_TABLES, [row for table in board.tables for row in table])
    embodied = legend(EMBODIED_TABLES, [row for group in board.embodied for table in group.tables for row in table])
    rows = [row for table in (*board.rankings, board.controls) for row in table]
    marks = MARKS + [ESTIMATE_LEGEND] * any(row.tokens_estimated or row.training_estimated for row in rows)
    columns = dict.fromkeys([*text, *embodied])
    return Bullets([*marks, *columns, *price_legend(rows), *(EMBODIED_NOTES if embodied else ())])
