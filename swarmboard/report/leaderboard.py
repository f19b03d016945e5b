"""Leaderboards: which runs are ranked together, and their figures."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from swarmboard.harness.runs import Run
from swarmboard.harness.summary import summarise
from swarmboard.report.embodied.groups import Group, distinct_rows, make_groups
from swarmboard.report.rows import Row, key, ranked, with_token_costs


@dataclass(frozen=True)
class Board:
    tables: list[list[Row]]
    """Of the text track. Each holds runs of one model on the same items, data and grader, the best first."""
    embodied: list[Group]
    incomplete: list[Row]
    superseded: int

    def as_dicts(self) -> list[dict[str, Any]]:
        return [row.as_dict() for rows in (*self.tables, distinct_rows(self.embodied), self.incomplete) for row in rows]


def make_board(runs: Iterable[Run]) -> Board:
    """A row is a task, system, backbone and options. It shows its newest complete run."""
    oldest_first = sorted(runs, key=lambda run: (run.manifest.started, run.folder))
    rows = [Row(view, summarise(view)) for run in oldest_first for view in run.views()]
    complete = [row for row in rows if row.summary.complete]
    newest: defaultdict[tuple[str, ...], dict[str, Row]] = defaultdict(dict)
    for row in complete:
        manifest = row.manifest
        place = manifest.track, manifest.backbone, manifest.task, manifest.split, key(manifest.model), row.test
        newest[place][manifest.row] = row
    return Board(
        tables=[with_token_costs(ranked(newest[place].values())) for place in sorted(newest) if place[0] == "text"],
        embodied=make_groups(row for place in sorted(newest) if place[0] != "text" for row in newest[place].values()),
        incomplete=sorted((row for row in rows if not row.summary.complete), key=lambda row: row.run.folder),
        superseded=len(complete) - sum(map(len, newest.values())),
    )
