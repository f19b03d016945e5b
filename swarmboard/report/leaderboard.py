"""Decide which runs a leaderboard shows, which of them are ranked together, and what their rows are called."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import isclose
from typing import Any

from swarmboard.harness.config.board import Layout
from swarmboard.harness.errors import BadInput, hint, unknown
from swarmboard.harness.storage.format import RECORDED, Run, differing
from swarmboard.report.averages import averaged
from swarmboard.report.contrasts import check_contrasts, with_contrasts
from swarmboard.report.embodied.groups import Group, distinct_rows, make_groups
from swarmboard.report.rows import Row, Stat, group_by, key, model_key, ranked, row_key, with_token_costs
from swarmboard.report.wording import MANY_ROLES, format_options


@dataclass(frozen=True)
class Board:
    """The rows of a leaderboard, sorted into the tables that show them."""

    tables: list[list[Row]]
    """The text track's rankings. Each holds runs of one model on the same items, data and grader."""
    embodied: list[Group]
    """The embodied track's rankings, grouped by backbone and setting."""
    controls: list[Row]
    """Runs of self-consistency that were made only to match another row's cost."""
    incomplete: list[Row]
    """Runs that have not finished. They are listed, but not ranked."""
    superseded: list[Row]
    """Complete or stopped runs that a newer run of the same row has replaced."""
    averages: list[list[Row]] = field(default_factory=list)
    """The text rankings that each average many of `tables`, which differ only in their backbone."""
    stopped: list[Row] = field(default_factory=list)
    """Runs that `--until-decided` has stopped. Their decisions are shown, but they are not ranked."""

    @property
    def unaveraged(self) -> list[list[Row]]:
        """The text rankings that no average stands for."""
        parts = {id(part.summary) for rows in self.averages for part in rows[0].parts}
        return [rows for rows in self.tables if not any(id(row.summary) in parts for row in rows)]

    @property
    def rankings(self) -> list[list[Row]]:
        """The rankings of both tracks, in the order in which they are shown."""
        return [*self.tables, *(table for group in self.embodied for table in group.tables)]

    def as_dicts(self) -> list[dict[str, Any]]:
        """Return every row except the superseded ones, as `--json` prints them."""
        parts = *self.tables, distinct_rows(self.embodied), self.controls, self.incomplete
        return [*(row.as_dict() for rows in parts for row in rows), *map(_stopped_as_dict, self.stopped)]


def _stopped_as_dict(row: Row) -> dict[str, Any]:
    """Describe a stopped run by the items that it was judged on. The usual interval would not hold for those."""
    seen = Row.of(row.run.as_far_as_decided() or row.run)
    decisions = [each.model_dump() for each in row.manifest.decisions]
    return seen.as_dict() | {"complete": False, "interval": None, "decisions": decisions}


def classify_runs(runs: Iterable[Run]) -> tuple[list[Row], list[Row], list[Row]]:
    """Sort runs into three lists of rows: current, superseded and incomplete.

    A row is one task, system, backbone and set of options. Its newest complete run on each test set is current, unless
    a replay of that run is present too. Of two copies of one run, the one with more records counts.
    """
    oldest_first = sorted(runs, key=lambda run: (run.manifest.started, run.folder))
    started = {run.manifest.fingerprint: run.manifest.started for run in oldest_first}
    rows = [Row.of(view) for run in oldest_first for view in run.views()]
    rows.sort(key=lambda row: (started[row.manifest.fingerprint], row.summary.records))
    complete = [row for row in rows if row.summary.complete]
    newest = {(row_key(row.manifest), row.test_set_key): row for row in complete}.values()
    replayed = {row.manifest.fingerprints.get("recorded", "").rpartition(" ")[0] for row in newest}
    current = {id(row): row for row in newest if row.manifest.recording not in replayed}
    incomplete = sorted((row for row in rows if not row.summary.complete), key=lambda row: row.run.folder)
    return list(current.values()), [row for row in complete if id(row) not in current], incomplete


def make_board(runs: Iterable[Run], layout: Layout | None = None, stat: Stat = "median") -> Board:
    """Rank and label the current runs.

    Args:
        runs: The runs to consider.
        layout: A suite's choice of tasks, rows, labels and planned comparisons. By default, everything is shown.
        stat: The statistic over seeds by which rows are shown.
    """
    current, superseded, incomplete = classify_runs(runs)
    controls = [row for row in current if row.manifest.control]
    stopped = [row for row in incomplete if row.manifest.decisions]
    newest = {row_key(row.manifest): row for row in sorted([*current, *stopped], key=lambda row: row.manifest.started)}
    superseded += [row for row in stopped if newest[row_key(row.manifest)].run.folder != row.run.folder]
    rows = _chosen([row for row in current if not row.manifest.control], layout := layout or Layout())
    tables = group_by((row for row in rows if row.manifest.track == "text"), ranking_key)
    in_order = sorted(tables, key=lambda each: (each[:2], layout.column(each[2]), each))
    by_model = group_by((tables[each] for each in in_order), lambda table: model_key(table[0]))
    rankings = [with_token_costs(ranked(table, stat)) for each in by_model.values() for table in _labelled(each)]
    controlled = set(map(ranking_key, controls))  # a control is of one backbone, so its table has to stay
    averages = averaged([table for table in rankings if ranking_key(table[0]) not in controlled])
    board = Board(
        tables=[with_contrasts(table, layout) for table in rankings],
        embodied=make_groups((row for row in rows if row.manifest.track != "text"), layout, stat),
        controls=controls,
        incomplete=[row for row in incomplete if not row.manifest.decisions],
        stopped=[row for row in stopped if newest[row_key(row.manifest)].run.folder == row.run.folder],
        superseded=superseded,
        averages=[with_contrasts(table, layout) for table in averages],
    )
    check_contrasts(board.rankings, layout)
    return board


def ranking_key(row: Row) -> tuple[str, ...]:
    """Return a key that is equal for rows that may be ranked together."""
    return *model_key(row), row.manifest.task, row.manifest.split, row.test_set_key


def shared_options(table: Sequence[Row]) -> dict[str, Any]:
    """Return the non-default options that have the same value in every row of a table."""
    first, *others = (row.manifest.changed for row in table)
    return {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}


def _chosen(rows: list[Row], layout: Layout) -> list[Row]:
    """Keep the rows that a suite's layout asks for, and give them its labels and order."""
    tasks = {row.manifest.task.lower() for row in rows}
    if missing := [task for task in layout.tasks if task not in tasks]:
        raise BadInput(f"The suite's board: {unknown('task of a complete run', missing[0], tasks)}")
    rows = [row for row in rows if not layout.tasks or row.manifest.task.lower() in layout.tasks]
    chosen: dict[int, Row] = {}
    for number, wanted in enumerate(layout.rows):
        if not (matching := [row for row in rows if wanted.matches(row.manifest)]):
            known = sorted({f"{row.manifest.system} {format_options(row.manifest.changed)}".strip() for row in rows})
            about = f"{wanted.system} {format_options(wanted.set)}".strip()
            guess = hint(about, known)
            raise BadInput(f"The suite's board: no complete run matches {about}.{guess} There are: {'; '.join(known)}.")
        places = {(ranking_key(row), key(row.manifest.task_options)) for row in matching}
        if (label := wanted.label or wanted.latex) and len(places) < len(matching):
            raise BadInput(f"The suite's board: the label {label!r} fits several rows. Narrow it with `set`.")
        chosen = {
            id(row): replace(row, suite_label=wanted.label, latex=wanted.latex, position=number) for row in matching
        } | chosen
    return list(chosen.values()) if layout.rows else rows


def _requested_key(row: Row) -> str:
    """Return a key that is equal for rows requested with the same options, even if a default has changed since."""
    return key(row.manifest.system, row.manifest.changed)


def _remark(row: Row) -> str:
    """Return what a row's label must add to its name: that it is unmetered, or has asked just one of many models."""
    summary, manifest = row.summary, row.manifest
    if summary.is_unmetered:
        return " [unmetered]"
    if len(manifest.roles) < MANY_ROLES or row.suite_label:
        return ""
    calls = {role: share.get("calls", 0) for role, share in summary.roles.items()}
    asked = {manifest.roles[role].name for role in calls if calls[role]}
    asked |= set() if isclose(sum(calls.values()), summary.calls) else {manifest.backbone}
    return f" [{asked.pop().removeprefix(f'{RECORDED}:')} alone]" if len(asked) == 1 else ""


def _labelled(tables: Sequence[Sequence[Row]]) -> list[list[Row]]:
    """Label each row with its system, and the options that distinguish it from that system's other rows.

    The tables are those of one model. Rows of a table whose labels are still equal get their fingerprints appended.
    """

    def own(row: Row, table: Sequence[Row]) -> dict[str, Any]:
        of_table = shared_options(table).keys() & row.manifest.task_options.keys()
        tuned = {name: row.manifest.options[name] for name in row.manifest.tuned_models}
        return tuned | {name: value for name, value in row.manifest.changed.items() if name not in of_table}

    def labelled(table: Sequence[Row]) -> list[Row]:
        labels = []
        for row in table:
            peers = [own(peer, each) for each in tables for peer in each if peer.manifest.system == row.manifest.system]
            twins = [
                peer.manifest.options for peer in table if _requested_key(peer) == _requested_key(row)
            ]  # their options differ if a default has changed
            swept = format_options(differing(own(row, table), peers) | differing(row.manifest.options, twins))
            label = row.suite_label or row.manifest.system + (f" ({swept})" if swept else "")
            labels.append(label + _remark(row))
        counts = Counter(labels)
        return [
            replace(row, label=f"{label} [{row.manifest.fingerprint[:10]}]" if counts[label] > 1 else label)
            for row, label in zip(table, labels, strict=True)
        ]

    return list(map(labelled, tables))
