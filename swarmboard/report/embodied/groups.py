"""Which embodied runs are ranked together, and which scenes stand side by side."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from swarmboard.report.rows import Row, key, ranked, with_token_costs

Key = TypeVar("Key")
Table = list[Row]
"""The rows of one scene on the same items, data and grader: the best first, and ceilings last."""


@dataclass(frozen=True)
class Group:
    """The scenes of one backbone, or of none, on one back end with one team size and scene set."""

    lead: Row
    """A row that has the group's backbone."""
    scenes: list[Table]
    tables: list[Table]
    """The scenes to show in full. Those of a group without a model may stand in a backbone's group instead."""


def make_groups(rows: Iterable[Row]) -> list[Group]:
    peers = gather(rows, lambda row: (_model(row), key(*map(row.manifest.task_options.get, ("agents", "backend")))))
    costed = [row for each in peers.values() for row in with_token_costs(each)]
    without_model = gather((row for row in costed if not row.manifest.uses_model), _scene)
    joined = {_scene(row) for row in costed if row.manifest.uses_model}
    groups = []
    for _, members in sorted(gather(costed, _group).items()):
        lead, scenes = members[0], sorted(gather(members, _scene).items())
        if lead.manifest.uses_model:
            tables = [_ranked([*own, *without_model.get(scene, ())]) for scene, own in scenes]
            groups.append(Group(lead, tables, tables))
        elif alone := [_ranked(own) for scene, own in scenes if scene not in joined]:
            groups.append(Group(lead, [_ranked(own) for _, own in scenes], alone))
    return groups


def distinct_rows(groups: Iterable[Group]) -> list[Row]:
    """A row without a model counts once, however many tables it has joined."""
    return list({id(row): row for group in groups for table in group.tables for row in table}.values())


def gather(rows: Iterable[Row], by: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[by(row)].append(row)
    return dict(found)


def setting(row: Row, *, but: str = "") -> str:
    """Equal for rows with the same split and task options."""
    return key(row.manifest.split, {name: value for name, value in row.manifest.task_options.items() if name != but})


def _model(row: Row) -> str:
    return key(row.manifest.backbone, row.manifest.model)


def _group(row: Row) -> tuple[bool, str, str]:
    return row.manifest.uses_model, _model(row), setting(row)


def _scene(row: Row) -> tuple[str, str, int, str]:
    return row.manifest.task, setting(row), row.summary.items, row.test


def _ranked(rows: Iterable[Row]) -> Table:
    return sorted(ranked(rows), key=lambda row: row.manifest.ceiling)
