"""Collect the points of the viewer's interactive plots of score against cost."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from swarmboard.built_in import SELF_CONSISTENCY
from swarmboard.report.formats.markdown import FILE
from swarmboard.report.formats.page import page_name
from swarmboard.report.front import headline
from swarmboard.report.leaderboard import Board, ranking_key
from swarmboard.report.pages import task_paths
from swarmboard.report.plots.costs import across_backbones
from swarmboard.report.rows import Row, model_key
from swarmboard.report.wording import backbone_name, table_names


def charts(board: Board) -> dict[str, list[dict[str, Any]]]:
    """Return the panels of the front page and of each task's page, by the page's name."""
    systems = sorted({row.manifest.system for table in board.tables for row in table})
    condensed = [*board.averages, *board.unaveraged]
    tables = {FILE: headline(condensed)}
    for task, path in task_paths(board).items():
        tables[path] = [table for table in condensed if table[0].manifest.task == task]
    return {page_name(path): _panels(across_backbones(own), board.controls, systems) for path, own in tables.items()}


def _panels(tables: Sequence[Sequence[Row]], controls: Sequence[Row], systems: list[str]) -> list[dict[str, Any]]:
    panels = []
    for name, rows in zip(table_names(tables), tables, strict=True):
        several, keys, stat = len(set(map(model_key, rows))) > 1, set(map(ranking_key, rows)), rows[0].stat
        votes = [
            replace(row, stat=stat, label=f"vote of {row.manifest.options[SELF_CONSISTENCY.option]}")
            for row in controls
            if ranking_key(row) in keys
        ]
        points = [_point(row, systems, with_backbone=several) for row in (*rows, *votes) if row.summary.tokens]
        title = name if several else f"{name} on {backbone_name(rows[0])}"
        if len(points) > 1:
            panels.append({"title": title, "stat": "Median" if stat == "median" else "Mean", "points": points})
    return panels


def _point(row: Row, systems: list[str], *, with_backbone: bool) -> dict[str, Any]:
    return {
        **{"run": row.id, "label": row.label + f" on {backbone_name(row)}" * with_backbone},
        **{
            "control": row.manifest.control,
            "colour": 0 if row.manifest.control else systems.index(row.manifest.system),
        },
        **{"score": row.score, "dollars": row.dollars, "estimated": row.tokens_estimated},
        **row.summary.model_dump(include={"interval", "tokens", "calls", "depth"}),
        "seconds": row.seconds,
    }
