"""A semaphore whose limit can change, and which admits waiters by their priority (`TURN`)."""

import asyncio
from contextvars import ContextVar
from heapq import heappop, heappush
from itertools import count

TURN: ContextVar[int] = ContextVar("turn", default=0)
"""The running task's priority in every queue for slots. The lowest goes first, and ties go in order of arrival."""


class Slots:
    """An async context manager that lets at most `limit` blocks run at once."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self._inside, self._arrivals = 0, count()
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []

    @property
    def are_taken(self) -> bool:
        """Whether a block that came now would have to wait."""
        return bool(self._waiting) or self._inside + 1 > self.limit

    async def __aenter__(self) -> None:
        if not self.are_taken:
            self._inside += 1
            return
        admitted = asyncio.get_running_loop().create_future()
        heappush(self._waiting, (TURN.get(), next(self._arrivals), admitted))
        try:
            await admitted
        except asyncio.CancelledError:
            if not admitted.cancelled():
                await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._inside -= 1
        while self._waiting and self._inside + 1 <= self.limit:
            if not (admitted := heappop(self._waiting)[-1]).cancelled():
                self._inside += 1
                admitted.set_result(None)
