"""Split the rows of chores that are scored by time into three boards, each of which compares like with like."""

from collections.abc import Sequence
from dataclasses import replace

from swarmboard.report.rows import Row, ranked

BOARDS = {
    "controllers": "Controllers, with the oracle's plans",
    "planners": "Planners, with no learned controller",
    "end to end": "End to end",
}
"""The title of each board, by its name."""
FLOORS_OF_PLANNERS = {"one-agent"}
"""The systems that read the oracle's plan, but are there to be compared with planners."""


def three_boards(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Return the ranking of each board by its name. A board is left out if it has only a ceiling.

    The result is empty if the chores are not scored by time, or if all rows are ceilings.
    """
    rows = [replace(row, competes=False, p=None, best=False) for row in rows]  # each board has tests of its own
    rivals = [row for row in rows if row.is_timed and not row.manifest.ceiling]
    given_a_plan = [row for row in rivals if row.episodes.oracle_plan == "test"]
    controllers = [row for row in given_a_plan if row.manifest.system not in FLOORS_OF_PLANNERS]
    others = [row for row in rivals if all(row is not each for each in controllers)]
    untrained = [row for row in others if row.episodes.training_steps is None]
    boards = zip(BOARDS, (controllers, untrained, others if len(untrained) < len(others) else []), strict=True)
    ceilings = [row for row in rows if row.manifest.ceiling]
    return {name: ranked([*board, *ceilings], rows[0].stat) for name, board in boards if board}
