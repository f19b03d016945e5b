"""Limits on what a command sends: the number of requests in flight, and the total number of tokens."""

import asyncio
from dataclasses import dataclass

from swarmboard.harness.errors import Failure, Incomplete
from swarmboard.harness.models.requests import Completion, Engine, Request
from swarmboard.harness.util.slots import Slots

IDLE_SECONDS = 0.02
"""Seconds between two checks for a free request slot."""


@dataclass
class Spent:
    """The requests and tokens that a command really sent. Reused replies do not count."""

    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    estimated_calls: int = 0
    """The number of calls whose tokens are estimates, because the server reported none."""
    any_reply: bool = False
    """Whether any call was answered, and not refused."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def add(self, completion: Completion) -> None:
        """Count a finished call."""
        self.calls += 1
        self.prompt_tokens += completion.prompt_tokens
        self.completion_tokens += completion.completion_tokens
        self.estimated_calls += completion.estimated
        self.any_reply |= completion.answered

    def describe_tokens(self, under_way: int = 0) -> str:
        """Say how many tokens have been spent, with those of the calls that are still `under_way`."""
        return f"{self.tokens + under_way:,} tokens" + " (estimated)" * bool(self.estimated_calls)

    def as_dict(self) -> dict[str, int]:
        """Return the counts as `--json` prints them. `estimated_calls` is left out while it is 0."""
        names = "calls", "prompt_tokens", "completion_tokens", *["estimated_calls"] * bool(self.estimated_calls)
        return {name: getattr(self, name) for name in names}


class RequestLimiter:
    """Sends requests to an engine within the command's limits, and counts what they cost.

    Args:
        concurrency: The maximum number of requests in flight.
        spent: The command's running total, which this object adds to.
        budget: The number of tokens after which nothing more is sent, or None for no limit.
    """

    def __init__(self, concurrency: int, spent: Spent, budget: int | None = None) -> None:
        self._slots = Slots(concurrency)
        self._idle_lock = asyncio.Lock()
        self._spent, self._budget = spent, budget
        self._reserved = 0
        self.fatal_error: Failure | None = None
        """Once this is set, every further request raises it instead of being sent."""
        self._request_finished = asyncio.Event()

    async def send(self, engine: Engine, request: Request) -> Completion:
        """Wait for a free slot, then send the request. Raise `Incomplete` if the token budget is used up."""
        async with self._slots:
            reserved = await self._reserve(request, self._budget) if self._budget else 0
            try:
                if self.fatal_error:
                    raise self.fatal_error
                completion = await engine.complete(request)
            except (OSError, MemoryError) as error:
                raise Incomplete(f"The engine failed: {error!r}.") from error
            finally:
                self._reserved -= reserved
                self._request_finished.set()
        self._spent.add(completion)
        return completion

    async def idle(self) -> None:
        """Wait until a request slot is free. Callers pass one at a time, so that each has a moment to take slots."""
        async with self._idle_lock:
            await asyncio.sleep(IDLE_SECONDS)
            while self._slots.are_taken:
                await asyncio.sleep(IDLE_SECONDS)

    async def _reserve(self, request: Request, budget: int) -> int:
        """Wait until the budget allows another request, then reserve and return the most tokens that it could use.

        Requests in flight count at that maximum, so at most one goes beyond the budget and none has to be cancelled.
        """
        while self._spent.tokens + self._reserved >= budget:
            if not self._reserved:
                raise Incomplete(f"{self._spent.describe_tokens()} are spent, and --max-total-tokens is {budget:,}.")
            self._request_finished.clear()
            await self._request_finished.wait()
        prompt_bytes = len(f"{request.messages}{request.tools or ''}".encode())
        worst = request.max_tokens + prompt_bytes  # a token is at least a byte
        self._reserved += worst
        return worst
