"""The embedded engine: concurrent requests join one batch of transformers' `generate`."""

import asyncio
from collections import deque
from functools import partial
from typing import TYPE_CHECKING

from swarmboard.harness.errors import Failure, Incomplete
from swarmboard.harness.models.hardware import Hardware
from swarmboard.harness.models.presets import Preset
from swarmboard.harness.models.requests import Completion, Request
from swarmboard.harness.models.weights import Weights
from swarmboard.harness.models.workbench import Workbench

if TYPE_CHECKING:
    from swarmboard.harness.models.generation import Generator, Row

REQUEST_FIELDS = ("temperature", "top_k", "top_p")
GATHERING_SECONDS = 0.01


class EmbeddedEngine:
    def __init__(
        self, weights: Weights, preset: Preset, hardware: Hardware, reserved: float, workbench: Workbench
    ) -> None:
        self._load = partial(_load, weights, preset, hardware, reserved)
        self._workbench = workbench
        self._generator: Generator | None = None
        self._waiting: deque[tuple[Request, asyncio.Future[Completion]]] = deque()
        self._active: dict[Row, asyncio.Future[Completion]] = {}
        self._loop: asyncio.Task[None] | None = None

    async def complete(self, request: Request) -> Completion:
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append((request, reply))
        if self._loop is None or self._loop.done():
            self._loop = asyncio.create_task(self._serve())
        completion: Completion = await reply
        return completion

    async def _serve(self) -> None:
        try:
            self._generator = generator = self._generator or await self._workbench.run(self._load)
            while self._waiting or self._active:
                await asyncio.sleep(GATHERING_SECONDS)  # lets the calls that follow from the last replies arrive
                self._admit(generator)
                if rows := [row for row in self._active if row.completion is None]:
                    await self._workbench.run(partial(generator.advance, rows))
                for row in list(self._active):
                    if row.completion and not (reply := self._active.pop(row)).done():
                        reply.set_result(row.completion)
        except Exception as error:
            failure = error if isinstance(error, Failure) else Incomplete(f"The embedded engine failed: {error!r}")
            for reply in (*self._active.values(), *(reply for _, reply in self._waiting)):
                if not reply.done():
                    reply.set_exception(failure)
            self._active.clear()
            self._waiting.clear()

    def _admit(self, generator: "Generator") -> None:
        while self._waiting:
            row = generator.row(self._waiting[0][0])
            if self._active and not generator.has_room([*self._active, row]):
                return
            self._active[row] = self._waiting.popleft()[1]

    async def aclose(self) -> None:
        if self._loop:
            self._loop.cancel()
        self._generator = None


def _load(weights: Weights, preset: Preset, hardware: Hardware, reserved: float) -> "Generator":
    from swarmboard.harness.models.generation import Generator

    return Generator(weights, preset, hardware, reserved)
