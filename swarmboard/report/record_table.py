"""Make the table that `sb.load` returns, with a line for each run, item and seed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from swarmboard.harness.storage.format import Record, Run, differing

if TYPE_CHECKING:
    import pandas as pd

RESERVED = {
    *("item", "seed", "status", "answer", "score", "calls", "depth", "prompt_tokens", "completion_tokens"),
    *("seconds", "compute_seconds", "truncated_calls", "fold", "group", "oracle"),
}
"""The fields that records had in the first release. Any later one gives way to a user's column of the same name."""
NESTED = {"notes", "metrics", "choice", "roles", "grading"}
"""The fields of a record that are spread over several columns."""


def record_table(runs: Sequence[Run]) -> "pd.DataFrame":
    """Return the records of these runs, with the options, notes and metrics of each as further columns."""
    import pandas as pd

    lines, additions = [], []
    for run in runs:
        options = _swept_options(run, runs)
        names = run.manifest.model_dump(include={"task", "system", "backbone"}) | {"run": run.folder.name}
        records = {(record.seed, record.item): record for view in run.views() for record in view.records()}
        for _, record in sorted(records.items()):
            reserved, added = _fields(record)
            lines.append(options | record.notes | record.metrics | names | reserved)
            additions.append(added)
    table, later = pd.DataFrame(lines), pd.DataFrame(additions)
    for name, column in later.items():
        while name in table:
            name = f"record_{name}"
        table[name] = column
    return table


def _fields(record: Record) -> tuple[dict[str, Any], dict[str, Any]]:
    """Flatten a record's own fields into columns: those of the first release, and those added since."""
    reserved: dict[str, Any] = {}
    added: dict[str, Any] = {}
    # A list in a cell would break `groupby` and `drop_duplicates`.
    own = record.model_dump(exclude=NESTED) | {"dropped_fields": " ".join(record.dropped_fields)}
    for prefix, values in [("", own), *((f"{role}_", dict(cost)) for role, cost in record.roles.items())]:
        for name, value in values.items():
            (reserved if name in RESERVED else added)[prefix + name] = value
    added |= {f"grading_{name}": value for name, value in record.grading or ()}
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
