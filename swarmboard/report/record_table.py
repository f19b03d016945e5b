"""Make the table that `sb.load` returns, with a line for each run, item and seed."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from swarmboard.harness.storage.format import JUDGE_ROLE, Manifest, Record, Run, differing
from swarmboard.harness.storage.money import dollars_by_role
from swarmboard.report.leaderboard import classify_runs
from swarmboard.report.rows import group_by, key
from swarmboard.report.wording import format_options

if TYPE_CHECKING:
    import pandas as pd

RESERVED = {
    *("item", "seed", "status", "answer", "score", "calls", "depth", "prompt_tokens", "completion_tokens"),
    *("seconds", "compute_seconds", "truncated_calls", "fold", "group", "oracle"),
}
"""The fields that records had in the first release. Any later one gives way to a user's column of the same name."""
NESTED = {"notes", "metrics", "choice", "roles", "grading"}
"""The fields of a record that are spread over several columns."""
Texts = Mapping[tuple[str, int], dict[str, Any]]
"""Further columns, by item and seed."""


def record_table(runs: Sequence[Run], texts: Callable[[Run], Texts] | None = None) -> "pd.DataFrame":
    """Return the records of these runs, with the options, notes and metrics of each as further columns.

    Args:
        runs: The runs, with their prices.
        texts: A function that gives further columns for each item and seed of a run.
    """
    import pandas as pd

    lines, additions = [], []
    current = group_by((row.run for row in classify_runs(runs)[0]), lambda view: view.folder)
    for run in runs:
        options, settings = _swept_options(run, runs), _settings(run.manifest, [each.manifest for each in runs])
        names = run.manifest.model_dump(include={"task", "system", "backbone"}) | {"run": run.folder.name}
        records = {(record.seed, record.item): record for view in run.views() for record in view.records()}
        shown = [(view.manifest.scope.seeds, set(view.manifest.scope.items)) for view in current.get(run.folder, ())]
        further = texts(run) if texts else {}
        for (seed, item), record in sorted(records.items()):
            reserved, added = _fields(record)
            reserved |= {"seconds": math.nan} if run.manifest.recorded_models else {}  # they have no times
            lines.append(options | record.notes | record.metrics | names | reserved)
            added |= _dollars(run.manifest, record) | further.get((item, seed), {})
            added["current"] = any(seed < seeds and item in items for seeds, items in shown)
            additions.append(added | {f"setting_{name}" if name in added else name: v for name, v in settings.items()})
    table, later = pd.DataFrame(lines), pd.DataFrame(additions)
    for name, column in later.items():
        while name in table:
            name = f"record_{name}"
        table[name] = column
    return table


def _settings(manifest: Manifest, others: Sequence[Manifest]) -> dict[str, Any]:
    """Return the columns that tell a run from others, besides its names and its system's options.

    A setting that was not given is the text "default", because `groupby` would drop rows that have no value.
    """

    def of_models(run: Manifest) -> dict[str, Any]:
        request = {name: run.request.get(name) for name in ("max_tokens", "max_reasoning_tokens")}
        models = {f"{role}_model": each.name for role, each in [*run.roles.items(), (JUDGE_ROLE, run.judge)] if each}
        weights = {name: run.model.get(name) for name in ("tag", "dtype", "revision", "engine")}
        return {**request, **run.request["fields"], **dict[str, Any](run.item_limits.items()), **models, **weights}

    def swept(of: Callable[[Manifest], dict[str, Any]], peers: Sequence[Manifest]) -> dict[str, Any]:
        names = {name: None for peer in peers for name in of(peer)}
        own = {name: of(manifest).get(name) for name in names}
        return {name: _cell(value) for name, value in differing(own, list(map(of, peers))).items()}

    always = {"split": manifest.split, "control": manifest.control, "options": format_options(manifest.changed)}
    of_task = swept(lambda run: run.task_options, [each for each in others if each.task == manifest.task])
    return swept(of_models, others) | of_task | always


def _cell(value: Any) -> Any:
    return "default" if value is None else key(value)[1:-1] if isinstance(value, list | dict) else value


def _dollars(manifest: Manifest, record: Record) -> dict[str, float]:
    """Return the price of a record, and of each role's part in it. It is NaN unless all its models have prices."""
    by_role = dollars_by_role(manifest, dict(record), {role: dict(cost) for role, cost in record.roles.items()})
    parts = {f"{role}_dollars": amount for role, amount in (by_role or {}).items() if role}
    return {"dollars": sum(by_role.values()) if by_role else math.nan} | parts


def _fields(record: Record) -> tuple[dict[str, Any], dict[str, Any]]:
    """Flatten a record's own fields into columns: those of the first release, and those added since."""
    reserved: dict[str, Any] = {}
    added: dict[str, Any] = {}
    # A list in a cell would break `groupby` and `drop_duplicates`.
    own = record.model_dump(exclude=NESTED) | {"dropped_fields": " ".join(record.dropped_fields)}
    own["local_tokens"] = record.local_tokens
    for prefix, values in [("", own), *((f"{role}_", cost.model_dump()) for role, cost in record.roles.items())]:
        for name, value in values.items():
            (reserved if name in RESERVED else added)[prefix + name] = value
    added |= {
        f"grading_{name}": value for name, value in (record.grading.model_dump() if record.grading else {}).items()
    }
    graphs = {f"score_{number}": score for number, score in enumerate(record.choice.scores if record.choice else ())}
    return reserved | graphs, added


def _swept_options(run: Run, runs: Sequence[Run]) -> dict[str, Any]:
    """Return the options in which the runs of this run's system differ. A renamed one appears under each name."""
    former_names = {name: former for each in runs for name, former in each.manifest.former_names.items()}
    own, *peers = (
        each.manifest.as_released(each.manifest.options)
        for each in (run, *runs)
        if each.manifest.system == run.manifest.system
    )
    found = differing(own, peers)
    return found | {name: found[former] for name, former in former_names.items() if former in found}
