"""Make the viewer's files: its page, its scripts, and the index of its runs.

Data is written as scripts, because a page opened from disk may load those.
"""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from swarmboard.harness.storage.format import Run, reconciled
from swarmboard.harness.util.hashing import digest
from swarmboard.report.compare import grading_difference, run_title
from swarmboard.report.formats.page import html_document
from swarmboard.report.gate import Verdict
from swarmboard.report.leaderboard import Board
from swarmboard.report.pages import pages
from swarmboard.report.plots.canvas import Plot
from swarmboard.report.rows import Row, group_by
from swarmboard.report.swarm_artifacts import swarms_of
from swarmboard.report.verdicts import gate_page
from swarmboard.report.viewer.charts import charts
from swarmboard.report.viewer.records import data_file, data_path, record_files

SCRIPTS = ("common", "board", "chart", "lists", "graph", "episode", "trace", "route")
"""The files that `viewer.js` is joined from, in order. A page that is opened from disk cannot import modules."""
GATE_PAGE = "baseline.md"
Deferred = Callable[[], str]
"""A function that makes a file's text, because that is slow and the file may never be asked for."""


@dataclass(frozen=True)
class Extras:
    """What the viewer shows besides a leaderboard's rows and their records."""

    prompts: bool = False
    """Whether to include prompts and labels. They quote data sets, so a site that may be published has none."""
    baseline: Sequence[Row] = ()
    """Earlier runs, which are offered under "Compare with"."""
    verdicts: Sequence[Verdict] = ()
    """The gate's verdicts on the baseline, which become the first page."""
    playback: Callable[[Run], dict[str, Any]] = lambda run: {"reason": "Its floor plan was not given."}
    """A function that plays an embodied run's episodes again. That needs the task, which a report cannot load."""


def site_files(board: Board, plots: Mapping[str, Plot], extras: Extras) -> Iterator[tuple[str, str | Deferred]]:
    """Yield the path and content of each of the viewer's files, other than the plots."""
    on_board = {row.id: row for table in (*board.rankings, board.controls) for row in table}
    verdicts = [_with_copies(verdict, on_board) for verdict in extras.verdicts]
    gated = (row for each in verdicts if (pair := each.comparison) for row in (pair.first, pair.second))
    rows = {row.id: row for row in (*(replace(row, copy="baseline") for row in extras.baseline), *gated)} | on_board
    index = {}
    for alike in group_by(rows.values(), lambda row: (row.manifest.task, *row.summary.by_item)).values():
        for row, title in zip(alike, _titles(alike), strict=True):
            version = hashlib.sha256()
            for path, text in record_files(row, extras.prompts):
                version.update(text.encode())
                yield path, text
            if row.manifest.track != "text":
                yield data_path(f"{row.id}-episodes"), partial(_episodes, row, extras)
            index[row.id] = {"title": title, "version": version.hexdigest()[:12], **_about(row, alike)}
    here = Path(__file__).parent
    files = [
        data_file("runs", {"runs": index, "charts": charts(board)}),
        ("viewer.js", "\n".join((here / "scripts" / f"{name}.js").read_text(encoding="utf-8") for name in SCRIPTS)),
        ("viewer.css", (here / "viewer.css").read_text(encoding="utf-8")),
    ]
    first = {GATE_PAGE: gate_page(verdicts)} if verdicts else {}
    stamps = [plot.stamp for plot in plots.values()]
    yield from (*files, ("index.html", html_document(first | dict(pages(board, plots)), digest(files, stamps)[:12])))


def _with_copies(verdict: Verdict, on_board: Mapping[str, Row]) -> Verdict:
    """Mark a verdict's rows, so that its link opens the very runs that the gate has compared."""
    if not (pair := verdict.comparison):
        return verdict
    shown = on_board.get(pair.second.id, pair.second)
    is_shown = (shown.run.folder, shown.summary.seeds) == (pair.second.run.folder, pair.second.summary.seeds)
    now = shown if is_shown else replace(pair.second, copy="newest copy")
    return replace(verdict, comparison=replace(pair, first=replace(pair.first, copy="baseline"), second=now))


def _titles(alike: Sequence[Row]) -> list[str]:
    """Give distinct titles to the rows that can be chosen for comparison with each other."""
    titles = [
        "".join(f"{each}: " for each in (row.copy, row.suite_label) if each) + run_title(row, alike) for row in alike
    ]
    return [
        f"{title} [{row.run.folder.name}]" if titles.count(title) > 1 else title
        for row, title in zip(alike, titles, strict=True)
    ]


def _about(row: Row, alike: Sequence[Row]) -> dict[str, Any]:
    """Return a row's entry in the index. `alike` are the rows on the same items."""
    swarms = {
        f"{seed}/{fold}": {"agents": swarm.agents, "fixed": swarm.fixed, "graphs": [each.graph for each in swarm.used]}
        for (seed, fold), swarm in swarms_of(row.run).items()
    }
    return {
        **{"task": row.manifest.task, "items": row.summary.items, "seeds": row.summary.seeds},
        **{"embodied": row.manifest.track != "text", "baseline": row.copy == "baseline", "swarms": swarms},
        "timed": row.seconds is not None,
        "peers": {other.id: _objection(row, other) for other in alike if other is not row},
    }


def _objection(one: Row, other: Row) -> dict[str, str]:
    """Refuse a comparison as `bench compare` does. The gate allows another version of a grader, with a warning here."""
    if one.test_set_key == other.test_set_key:
        return {}
    first, second = (run.manifest for run in reconciled([one.run, other.run]))
    if first.fingerprints["data"] != second.fingerprints["data"]:
        return {"refusal": "These runs cannot be compared: their data differ."}
    if not (reason := grading_difference(first, second)):
        return {}
    if [one.copy, other.copy].count("baseline") == 1 and not grading_difference(first, second, any_grader=True):
        return {"warning": "These runs have different versions of the grader, which may explain some differences."}
    return {"refusal": f"These runs cannot be compared: {reason}."}


def _episodes(row: Row, extras: Extras) -> str:
    return data_file(f"{row.id}-episodes", extras.playback(row.run))[1]
