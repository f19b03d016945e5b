"""Coping with a failing server: the retry loop, the pauses in it, and the limit on requests in flight."""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from swarmboard.harness.engines.openai.faults import Retry
from swarmboard.harness.util.slots import Slots

T = TypeVar("T")
Faults = Sequence[Retry]

ATTEMPTS = 15
"""The most times that one request is sent."""
FIRST_PAUSE = 0.25
"""Seconds to wait before a retry, until the pause has doubled."""
LONGEST_PAUSE = 8.0
"""Seconds at which the pause stops doubling."""
RECOVERY_REPLIES = 16
"""The servers count as recovered after this many replies without overload, plus half of the current limit."""
SLOW_INCREASE = 1 / 8
"""What each reply adds to the limit until the servers have recovered.

It is small enough to find their capacity, and large enough to offset stray errors.
"""


class GaveUp(Exception):
    """No attempt succeeded. `faults` holds the reason for each, in order."""

    def __init__(self, faults: Faults) -> None:
        super().__init__(faults[-1])
        self.faults = faults


async def with_retries(attempt: Callable[[Faults], Awaitable[T]], delay: Callable[[Faults], float | None]) -> T:
    """Call `attempt` until it returns without raising `Retry`, at most `ATTEMPTS` times.

    Args:
        attempt: A function that makes one attempt, given the faults so far.
        delay: A function that takes the faults so far, and returns the seconds to wait, or None to give up. The wait is
            longer if the server has asked for that.

    Raises:
        GaveUp: If no attempt succeeded.
    """
    faults: list[Retry] = []
    while True:
        try:
            return await attempt(faults)
        except Retry as fault:
            faults.append(fault)
        if len(faults) == ATTEMPTS or (seconds := delay(faults)) is None:
            raise GaveUp(faults)
        await asyncio.sleep(max(faults[-1].after, seconds))


def pause(doublings: float = 0) -> float:
    """Return the seconds to wait: the first pause doubled so many times, shortened at random by up to half."""
    return min(FIRST_PAUSE * 2.0 ** min(doublings, ATTEMPTS), LONGEST_PAUSE) * random.uniform(0.5, 1)


class Throttle(Slots):
    """Slots whose limit falls under overload and recovers as requests succeed. At first there is no limit."""

    def __init__(self) -> None:
        super().__init__(math.inf)
        self._replies_since_overload = 0

    def narrow(self, wanted: int, accepted: int) -> None:
        """Lower the limit by one.

        Args:
            wanted: The number of requests that are running or waiting. A higher limit is first cut to this.
            accepted: The number of requests that the servers are working on. The limit never falls below this.
        """
        self.limit = max(min(self.limit, wanted) - 1, accepted, 1)
        self._replies_since_overload = 0

    def widen(self) -> None:
        """Raise the limit after a reply: slowly at first, and by one for each reply once the servers have recovered."""
        self._replies_since_overload += 1
        recovered = self._replies_since_overload > RECOVERY_REPLIES + self.limit / 2
        self.limit += 1 if recovered else SLOW_INCREASE
