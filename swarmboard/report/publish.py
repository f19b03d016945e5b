"""Write the files of a leaderboard, or check whether those on disk are out of date."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from swarmboard.harness.errors import BadInput
from swarmboard.harness.util.files import write_atomically
from swarmboard.report import paper_tables
from swarmboard.report.contents import contents
from swarmboard.report.formats.latex import latex, tabular
from swarmboard.report.formats.markdown import markdown
from swarmboard.report.formats.page import MARKER
from swarmboard.report.formats.spreadsheet import spreadsheet
from swarmboard.report.leaderboard import Board
from swarmboard.report.pages import OVERVIEWS, TASKS, pages
from swarmboard.report.plots.canvas import CREATOR, FOLDER, Plot, by_path
from swarmboard.report.plots.costs import cost_plots
from swarmboard.report.plots.embodied import embodied_plots
from swarmboard.report.plots.swarms import swarm_plots
from swarmboard.report.viewer.records import DATA, DATA_FILE
from swarmboard.report.viewer.site import Deferred, Extras, site_files

FORMATS = ("md", "tex", "csv", "html", "pdf", "png")
"""The formats that can be written. The last two are of the plots alone."""
SIGNED = {".md": f"\n<!-- Made by {CREATOR}. -->\n", ".tex": f"% Made by {CREATOR}. It needs the package booktabs.\n"}
"""The comment that marks a page or a table as one that a later leaderboard may remove."""
File = tuple[str, str | Plot | Deferred]
"""A path within the output folder, and its content."""


def board_files(board: Board, formats: Collection[str], extras: Extras | None = None) -> Iterator[File]:
    """Yield the files of a leaderboard one at a time, because the viewer's traces may be large.

    Args:
        board: The rows to show.
        formats: Any of `FORMATS`.
        extras: What the viewer shows besides the rows and their records.
    """
    of_swarms = (replace(plot, task=table[0].manifest.task) for table in board.tables for plot in swarm_plots(table))
    kinds = _plot_kinds(formats)
    plots = [*cost_plots(board), *of_swarms, *embodied_plots(board.embodied)] if kinds else []
    for kind in kinds:
        yield from by_path(plots, kind).items()
    if "md" in formats:
        yield from ((path, markdown(blocks) + SIGNED[".md"]) for path, blocks in pages(board, by_path(plots)))
    if "tex" in formats:
        yield "leaderboard.tex", latex(contents(board))
        yield from ((path, f"{SIGNED['.tex']}{tabular(table)}\n") for path, table in paper_tables.paper_tables(board))
    if "csv" in formats:
        yield "leaderboard.csv", spreadsheet(board)
    if "html" in formats:
        yield from site_files(board, by_path(plots), extras or Extras())


def publish(files: Iterable[File], formats: Collection[str], out: Path) -> list[str]:
    """Write the files into `out`, and return their paths within it.

    The pages, tables, plots and data files of an earlier leaderboard are removed. Other files are left alone.
    """
    index, paths = out / "index.html", []
    if "html" in formats and index.is_file() and MARKER.encode() not in index.read_bytes():
        raise BadInput(f"{index} is not a leaderboard, and would be overwritten. Choose another --out.")
    for path, content in files:
        write_atomically(
            out / path, content.render(path.rpartition(".")[2]) if isinstance(content, Plot) else _text(content)
        )
        paths.append(path)
    for path in _left_over(paths, formats, out):
        (out / path).unlink()
    return paths


def stale(files: Iterable[File], formats: Collection[str], out: Path) -> list[str]:
    """Return the paths within `out` that are missing, out of date or left over from an earlier leaderboard.

    Line endings are ignored, because Git may change them.
    """
    current = {}
    for path, content in files:
        found = (out / path).read_text(encoding="utf-8", errors="replace") if (out / path).is_file() else None
        current[path] = content.stamp in (found or "") if isinstance(content, Plot) else found == _text(content)
    return [path for path in current if not current[path]] + _left_over(current, formats, out)


def _text(content: str | Deferred) -> str:
    return content if isinstance(content, str) else content()


def _left_over(paths: Collection[str], formats: Collection[str], out: Path) -> list[str]:
    """Return the files in `out` that an earlier leaderboard wrote in these formats, and that are not among `paths`."""
    patterns = [f"{FOLDER}/*.{kind}" for kind in _plot_kinds(formats)]
    patterns += [f"{TASKS}/*.md", OVERVIEWS] * ("md" in formats) + [f"{paper_tables.FOLDER}/*.tex"] * ("tex" in formats)
    found = (file for pattern in patterns for file in out.glob(pattern))
    ours = [file for file in found if file.is_file() and CREATOR.encode() in file.read_bytes()]
    ours += [file for file in (out / DATA).glob("*.js") if "html" in formats and re.fullmatch(DATA_FILE, file.name)]
    return sorted({file.relative_to(out).as_posix() for file in ours} - set(paths))


def _plot_kinds(formats: Collection[str]) -> list[str]:
    return ["svg"] * ("md" in formats or "html" in formats) + [kind for kind in ("pdf", "png") if kind in formats]
