"""A row of a leaderboard, and what the boards of both tracks do with rows."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from swarmboard.harness.episodes import Episodes
from swarmboard.harness.runs import Manifest, Run
from swarmboard.harness.summary import EmbodiedSummary, Summary


@dataclass(frozen=True)
class Row:
    run: Run
    summary: Summary
    token_cost: float | None = None
    """Its tokens over the smallest positive count among the rows that it is compared with."""

    @property
    def manifest(self) -> Manifest:
        return self.run.manifest

    @property
    def episodes(self) -> Episodes:
        assert isinstance(self.summary, EmbodiedSummary)
        return self.summary.episodes

    @property
    def test(self) -> str:
        """Equal for rows on the same items, data and grader."""
        manifest = self.manifest
        return key(sorted(manifest.scope.items), manifest.fingerprints["data"], manifest.grader_version)

    def as_dict(self) -> dict[str, Any]:
        figures = self.summary.model_dump(mode="json")
        return {**figures, "normalised_token_cost": self.token_cost, "folder": str(self.run.folder)}


def ranked(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (-(row.summary.median or 0), row.summary.tokens, row.run.folder.name))


def with_token_costs(rows: list[Row]) -> list[Row]:
    cheapest = min((row.summary.tokens for row in rows if row.summary.tokens), default=1)
    return [replace(row, token_cost=row.summary.tokens / cheapest or None) for row in rows]


def key(*values: object) -> str:
    return json.dumps(values, sort_keys=True)
