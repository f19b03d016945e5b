"""The calls of a run's test items: with prompts from `local/`, or else from the tape, without."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from swarmboard.harness.journal import read_journal
from swarmboard.harness.runs import CALLS, LOCAL, TAPE, TRACES, Run

KEY_LENGTH = 12
"""Of a tape's key, as `calls.jsonl.gz` has it."""


def read_traces(run: Run, *, prompts: bool) -> Iterator[dict[str, Any]]:
    """Each with `item`, `seed`, `reply` and `calls`. An item that was solved twice counts as it was first."""
    scope, seen = run.manifest.scope, set[tuple[str, int]]()
    items = set(scope.items)
    for source in (read_journal(run.folder / LOCAL / TRACES) if prompts else (), _from_tape(run, seen)):
        for trace in source:
            if (place := (trace["item"], trace["seed"])) not in seen and place[0] in items and place[1] < scope.seeds:
                seen.add(place)
                yield trace


def _from_tape(run: Run, seen: set[tuple[str, int]]) -> Iterator[dict[str, Any]]:
    @cache
    def tape() -> dict[str, dict[str, Any]]:
        return {entry.pop("key")[:KEY_LENGTH]: entry for entry in read_journal(run.folder / TAPE)}

    for entry in read_journal(run.folder / CALLS):
        if (entry["item"], entry["seed"]) not in seen:
            calls = [
                {"path": path, "role": role, "start": start, **tape().get(key, {})}
                for path, role, start, key in entry["calls"]
            ]
            yield entry | {"calls": calls}
