"""A run's own record of every reply, training included. It is the checkpoint that a resumed run plays back."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from swarmboard.harness.hashing import digest
from swarmboard.harness.journal import Journal, read_journal
from swarmboard.harness.models.requests import Completion, Request
from swarmboard.harness.models.store import Store


def tape_key(model: str, request: Request) -> str:
    """`model` is the digest of its identity. The reply cache has the same keys."""
    return digest(model, vars(request))


class Tape:
    def __init__(self, path: Path) -> None:
        self._journal = Journal(path)
        self._index = Store()
        for entry in read_journal(path):
            self._index.put(entry.pop("key"), Completion(**entry))

    def get(self, key: str) -> Completion | None:
        return self._index.get(key)

    async def replay_or(self, key: str, produce: Callable[[], Awaitable[Completion]]) -> Completion:
        if taped := self._index.get(key):
            return taped
        completion = await produce()
        if taped := self._index.get(key):  # another branch waited for the same reply
            return taped
        self._journal.append({"key": key, **vars(completion)})
        self._index.put(key, completion)
        return completion

    def close(self) -> None:
        self._journal.close()
        self._index.close()
