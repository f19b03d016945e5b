"""The way of a request: the run's tape, the cache, an equal request in flight, and only then the engine."""

import asyncio
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from swarmboard.harness.errors import Incomplete
from swarmboard.harness.models.gate import Gate
from swarmboard.harness.models.presets import Decoding
from swarmboard.harness.models.requests import Completion, Engine, Request
from swarmboard.harness.models.store import Store
from swarmboard.harness.models.tape import Tape, tape_key
from swarmboard.harness.models.workbench import Workbench

T = TypeVar("T")


class Dispatcher:
    """Shared by all runs on one model, so that they share replies."""

    def __init__(self, engine: Engine, cache: Store, gate: Gate) -> None:
        self._engine = engine
        self._cache = cache
        self._gate = gate
        self._in_flight: dict[str, asyncio.Task[Completion]] = {}

    async def complete(self, key: str, request: Request) -> Completion:
        if key not in self._in_flight:
            if cached := self._cache.get(key):
                return cached
            self._in_flight[key] = asyncio.create_task(self._send(key, request))
            self._in_flight[key].add_done_callback(lambda _: self._in_flight.pop(key))
        return await asyncio.shield(self._in_flight[key])

    async def _send(self, key: str, request: Request) -> Completion:
        completion = await self._gate.send(self._engine, request)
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
    """One run's access to one model."""

    model: str
    """The digest of the model's identity."""
    decoding: Decoding
    dispatcher: Dispatcher | None
    """None in a run without a model."""
    tape: Tape
    workbench: Workbench

    async def complete(self, request: Request) -> Completion:
        if not (dispatcher := self.dispatcher):
            raise RuntimeError("This run has no model to ask: the system's needs_model is false for its options.")
        key = tape_key(self.model, request)
        try:
            return await self.tape.replay_or(key, lambda: dispatcher.complete(key, request))
        except (OSError, sqlite3.Error) as error:
            raise Incomplete(f"The tape or the reply cache cannot be used: {error}.") from error

    async def compute(self, key: str, job: Callable[[Workbench], Completion]) -> Completion:
        return await self.tape.replay_or(key, lambda: self.run(job))

    async def run(self, job: Callable[[Workbench], T]) -> T:
        return await self.workbench.run(partial(job, self.workbench))
