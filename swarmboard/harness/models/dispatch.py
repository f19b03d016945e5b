"""The way of a request: the run's tape, the cache, an equal request in flight, and only then the engine."""

import asyncio
import sqlite3
from dataclasses import dataclass

from swarmboard.harness.errors import Incomplete
from swarmboard.harness.hashing import digest
from swarmboard.harness.models.presets import Decoding
from swarmboard.harness.models.requests import Completion, Engine, Request
from swarmboard.harness.models.store import Store
from swarmboard.harness.models.tape import Tape
from swarmboard.harness.models.workbench import Workbench


@dataclass
class Spent:
    """What a command really sent."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


class Dispatcher:
    """Shared by all runs on one backbone, so that they share replies and the limit on requests in flight."""

    def __init__(self, engine: Engine, cache: Store, concurrency: int, spent: Spent) -> None:
        self._engine = engine
        self._cache = cache
        self._slots = asyncio.Semaphore(concurrency)
        self._spent = spent
        self._in_flight: dict[str, asyncio.Task[Completion]] = {}

    async def complete(self, key: str, request: Request) -> Completion:
        if key not in self._in_flight:
            if cached := self._cache.get(key):
                return cached
            self._in_flight[key] = asyncio.create_task(self._send(key, request))
            self._in_flight[key].add_done_callback(lambda _: self._in_flight.pop(key))
        return await asyncio.shield(self._in_flight[key])

    async def _send(self, key: str, request: Request) -> Completion:
        async with self._slots:
            completion = await self._engine.complete(request)
        self._spent.calls += 1
        self._spent.prompt_tokens += completion.prompt_tokens
        self._spent.completion_tokens += completion.completion_tokens
        if completion.finish != "overflow":  # the same model may be served with a longer context next time
            self._cache.put(key, completion)
        return completion

    async def close(self) -> None:
        for task in self._in_flight.values():
            task.cancel()
        await asyncio.gather(*self._in_flight.values(), return_exceptions=True)
        await self._engine.close()


@dataclass(frozen=True)
class Channel:
    """One run's access to its backbone."""

    model: str
    """The digest of the model's identity."""
    decoding: Decoding
    dispatcher: Dispatcher
    tape: Tape
    workbench: Workbench

    async def complete(self, request: Request) -> Completion:
        key = digest(self.model, vars(request))
        try:
            return await self.tape.replay_or(key, lambda: self.dispatcher.complete(key, request))
        except (OSError, sqlite3.Error) as error:
            raise Incomplete(f"The tape or the reply cache cannot be used: {error}.") from error
