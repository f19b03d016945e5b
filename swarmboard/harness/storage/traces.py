"""Reading a run's tape, and its traces: the model calls that were made for each test item.

Full traces, with prompts, are in `local/`. Without that folder they are rebuilt from the tape, and have no prompts.
"""

import marshal
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from swarmboard.harness.storage.format import (
    CALLS,
    LOCAL,
    TAPE,
    TRACES,
    TRAINING_TAPE,
    Count,
    Finish,
    Run,
    Seconds,
    Seed,
    entries_of,
)
from swarmboard.harness.util.hashing import digest

KEY_LENGTH = 12
"""The number of leading digits of a tape's key that `calls.jsonl.gz` stores."""
REQUEST = (
    "role",
    "key",
    "messages",
    "temperature",
    "max_tokens",
    "stop",
    "seed",
    "extra",
    "tools",
    "tool_choice",
    "top_logprobs",
)
"""The keys that say what a call asked for. A trace without prompts has `key` in place of most."""
ITEMS_SEARCHED = 1000
"""The number of a run's first items in which `charged_for_repeats` looks for a repeat."""


class _Reply(BaseModel):
    """The stored form of a `Completion`."""

    text: str
    """The model's reply."""
    prompt_tokens: Count = 0
    """The number of input tokens."""
    completion_tokens: Count = 0
    """The number of output tokens."""
    seconds: Seconds = 0.0
    """The time that the engine took."""
    finish: Finish = "stop"
    """Why it ended."""
    reasoning: str = ""
    """The model's reasoning, if it has been separated from the text."""
    reasoning_tokens: Count = 0
    """The part of `completion_tokens` that went to reasoning."""
    cached_tokens: Count = 0
    """The part of `prompt_tokens` that the provider read from its own prompt cache."""
    estimated: bool = False
    """Whether the token counts are estimates."""
    dropped_fields: list[str] = Field(default_factory=list)
    """The fields of the request that the server refused."""
    model: str = ""
    """The name that the server gave for the model that replied."""
    tool_calls: list[dict[str, Any]] = Field(default_factory=list)
    """The tools that the model asked to run, each with its "name" and "arguments"."""
    logprobs: list[Any] = Field(default_factory=list)
    """The log-probabilities of its tokens, if they were asked for."""


class _Taped(_Reply):
    """One line of `tape.jsonl.gz`."""

    model_config = ConfigDict(extra="forbid", strict=True)  # a replay uses the entry without converting it

    key: str
    """The hash of the model and the request, or of the key given to `Model.compute`."""
    local_tokens: Count = 0
    """For a computed value, the tokens that a local model read."""


class _Call(_Reply):
    """One call in `local/traces.jsonl.gz`."""

    model_config = ConfigDict(extra="allow")  # the other keys are the role and the request's settings

    path: str
    """The names of the branches and agents that made the call, joined by slashes."""
    start: Seconds
    """The time at which it began, in seconds from the start of the item."""
    messages: list[dict[str, Any]]
    """The prompt, as chat messages."""


class _ToolRun(TypedDict):
    """The stored form of a `ToolRun`."""

    path: str
    start: Seconds
    seconds: Seconds
    name: str
    arguments: Any
    result: str


class _Item(BaseModel):
    """The fields that both kinds of trace have."""

    item: str
    """The item's id."""
    seed: Seed
    """The seed that it was solved with."""
    reply: str
    """The text that the system returned."""
    tools: list[_ToolRun] = Field(default_factory=list)
    """The runs of tools and of programs in the sandbox."""


class _WithPrompts(_Item):
    """One line of `local/traces.jsonl.gz`."""

    calls: list[_Call]
    """The item's calls, with their prompts and replies."""
    label: str | None = None
    """The item's label as text, of which a long one keeps only its beginning."""
    stderr: str = ""
    """The end of what the system wrote to standard error, if it is a program of its own."""


class _WithKeys(_Item):
    """One line of `calls.jsonl.gz`."""

    calls: list[tuple[str, str, Seconds, str]]
    """The item's calls, each as its path, role, start time and the beginning of its key on the tape."""


def read_tape(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the entries of a tape. Each has `key` and the fields of a `Completion`."""
    return map(dict, entries_of(_Taped, path))


def read_tapes(run: Run) -> Iterator[dict[str, Any]]:
    """Yield the entries of a run's tape, and then those that are only on its training tape."""
    seen = set()
    for entry in read_tape(run.folder / TAPE):
        seen.add(entry["key"])
        yield entry
    yield from (entry for entry in read_tape(run.folder / TRAINING_TAPE) if entry["key"] not in seen)


def read_traces(run: Run, *, prompts: bool) -> Iterator[dict[str, Any]]:
    """Yield the trace of each item and seed in a run's scope, with the keys `item`, `seed`, `reply` and `calls`.

    If an item was solved twice, its first trace counts.

    Args:
        run: The run to read.
        prompts: Whether to include prompts and the `label`, for the items whose traces are in `local/`.
    """
    scope, seen = run.manifest.scope, set[tuple[str, int]]()
    items = set(scope.items)
    for source in (_from_local(run) if prompts else (), _from_tape(run, seen)):
        for trace in source:
            if (place := (trace["item"], trace["seed"])) not in seen and place[0] in items and place[1] < scope.seeds:
                seen.add(place)
                yield trace


def request_of(call: Mapping[str, Any]) -> str:
    """Return a value that is equal for the calls of a trace that made the same request to the same model."""
    return digest([call.get(name) for name in REQUEST])


def keys_of_items(run: Run) -> set[str]:
    """Return the beginnings of the keys on a run's tape that its test items asked for."""
    return {key for entry in entries_of(_WithKeys, run.folder / CALLS) for *_, key in entry.calls}


def charged_for_repeats(run: Run) -> bool:
    """Return whether a run was charged each time that an item repeated a request, as in the first release."""
    distinct = {
        (entry.item, entry.seed): count
        for entry in islice(entries_of(_WithKeys, run.folder / CALLS), ITEMS_SEARCHED)
        if (count := len({(role, key) for _, role, _, key in entry.calls})) < len(entry.calls)
    }
    return bool(distinct) and any(
        each.calls > distinct.get((each.item, each.seed), each.calls) for each in run.records()
    )


def _from_local(run: Run) -> Iterator[dict[str, Any]]:
    for entry in entries_of(_WithPrompts, run.folder / LOCAL / TRACES):
        yield dict(entry) | {"calls": list(map(dict, entry.calls))}


def _from_tape(run: Run, seen: set[tuple[str, int]]) -> Iterator[dict[str, Any]]:
    """Rebuild the traces that are not in `seen` from `calls.jsonl.gz`. The tape is read only if one needs it."""
    unseen = (entry for entry in entries_of(_WithKeys, run.folder / CALLS) if (entry.item, entry.seed) not in seen)
    if not (first := next(unseen, None)):
        return
    with closing(sqlite3.connect("", check_same_thread=False)) as index:  # it spills to disk, as a tape can be huge
        index.execute("CREATE TABLE replies (key TEXT PRIMARY KEY, reply BLOB)")
        replies = ((entry.pop("key")[:KEY_LENGTH], marshal.dumps(entry)) for entry in read_tape(run.folder / TAPE))
        index.executemany("INSERT OR REPLACE INTO replies VALUES (?, ?)", replies)

        def reply(key: str) -> dict[str, Any]:
            row = index.execute("SELECT reply FROM replies WHERE key = ?", [key]).fetchone()
            return marshal.loads(row[0]) if row else {}

        for entry in chain([first], unseen):
            calls = [
                {"path": path, "role": role, "start": start, "key": key, **reply(key)}
                for path, role, start, key in entry.calls
            ]
            yield dict(entry) | {"calls": calls}
