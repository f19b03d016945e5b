"""Divide a leaderboard into a short front page, a page for each task, and one for what spans several tasks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from swarmboard.report.contents import board_legend, leftovers, papers_figures
from swarmboard.report.document import Block, Heading, Links, Picture, file_names
from swarmboard.report.embodied.sections import scene_overview, scene_sections
from swarmboard.report.formats.markdown import FILE
from swarmboard.report.front import front
from swarmboard.report.leaderboard import Board
from swarmboard.report.plots.canvas import Plot
from swarmboard.report.rows import Row
from swarmboard.report.text_sections import by_backbone, overview_section, task_sections

TASKS, OVERVIEWS = "tasks", "overviews.md"


def pages(board: Board, plots: Mapping[str, Plot]) -> Iterator[tuple[str, list[Block]]]:
    """Yield the path and the blocks of each page. `plots` are all the board's plots, by path."""
    paths = task_paths(board)
    across = [
        *(block for tables in by_backbone(board.tables) for block in overview_section(tables)),
        *(block for group in board.embodied for block in scene_overview(group)),
        *_section("Plots", [Picture(p.title, path) for path, p in plots.items() if not p.task and not p.is_main]),
        *papers_figures(board),
    ]
    links = [*paths.items(), *[("overviews and the papers' figures", OVERVIEWS)] * bool(across)]
    main = [Picture(plot.title, path) for path, plot in plots.items() if plot.is_main]
    details = [Links("All runs, with their intervals, tests and costs:", links)] if links else []
    yield FILE, [Heading("Leaderboard", 1), *front(board), *main, *_section("Details", details), *leftovers(board)]
    if across:
        yield OVERVIEWS, [Heading("Overviews", 1), Links("Back to the", [("leaderboard", FILE)]), *across]
    for task, path in paths.items():
        own = [Picture(plot.title, f"../{path}") for path, plot in plots.items() if plot.task == task]
        back = Links("Back to the", [("leaderboard", f"../{FILE}")])
        yield path, [Heading(task, 1), back, *_task_page(board, task), *_section("Plots", own)]


def task_paths(board: Board) -> dict[str, str]:
    """Return the path of each task's page."""
    tasks = list(dict.fromkeys(rows[0].manifest.task for rows in board.rankings))
    return dict(zip(tasks, (f"{TASKS}/{name}.md" for name in file_names(tasks)), strict=True))


def _task_page(board: Board, task: str) -> list[Block]:
    def of_task(rankings: Sequence[list[Row]]) -> list[list[Row]]:
        return [rows for rows in rankings if rows[0].manifest.task == task]

    groups = [replace(group, tables=of_task(group.tables)) for group in board.embodied]
    own = replace(board, tables=of_task(board.tables), embodied=groups)
    scenes = (block for group in groups for block in scene_sections(group))
    return [
        *task_sections([*of_task(board.averages), *own.tables], board.controls, brief=False),
        *scenes,
        Heading("Legend"),
        board_legend(own),
    ]


def _section(title: str, blocks: Sequence[Block]) -> list[Block]:
    return [Heading(title), *blocks] if blocks else []
