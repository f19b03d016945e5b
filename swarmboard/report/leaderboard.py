"""Leaderboards: which runs are ranked together, and their figures."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from swarmboard.harness.runs import Run
from swarmboard.harness.summary import Summary, summarise


@dataclass(frozen=True)
class Row:
    run: Run
    summary: Summary
    token_cost: float | None = None
    """Its tokens over the smallest positive count of its table."""

    def as_dict(self) -> dict[str, Any]:
        figures = self.summary.model_dump(mode="json")
        return {**figures, "normalised_token_cost": self.token_cost, "folder": str(self.run.folder)}


@dataclass(frozen=True)
class Board:
    tables: list[list[Row]]
    """Each holds runs of one model on the same items, data and grader, the best first."""
    incomplete: list[Row]
    superseded: int

    def as_dicts(self) -> list[dict[str, Any]]:
        return [row.as_dict() for rows in (*self.tables, self.incomplete) for row in rows]


def make_board(runs: Iterable[Run]) -> Board:
    """A row is a task, system, backbone and options. It shows its newest complete run."""
    oldest_first = sorted(runs, key=lambda run: (run.manifest.started, run.folder))
    rows = [Row(view, summarise(view)) for run in oldest_first for view in run.views()]
    complete = [row for row in rows if row.summary.complete]
    tables: defaultdict[tuple[str, ...], dict[str, Row]] = defaultdict(dict)
    for row in complete:
        manifest = row.run.manifest
        shared = manifest.model, sorted(manifest.scope.items), manifest.fingerprints["data"], manifest.grader_version
        table = tables[manifest.backbone, manifest.task, manifest.split, _key(shared)]
        table[manifest.row] = row
    return Board(
        tables=[_ranked(tables[key].values()) for key in sorted(tables)],
        incomplete=sorted((row for row in rows if not row.summary.complete), key=lambda row: row.run.folder),
        superseded=len(complete) - sum(map(len, tables.values())),
    )


def _ranked(rows: Iterable[Row]) -> list[Row]:
    ordered = sorted(rows, key=lambda row: (-(row.summary.median or 0), row.summary.tokens, row.run.folder.name))
    cheapest = min((row.summary.tokens for row in ordered if row.summary.tokens), default=1)
    return [Row(row.run, row.summary, row.summary.tokens / cheapest or None) for row in ordered]


def _key(values: object) -> str:
    return json.dumps(values, sort_keys=True)
