"""Progress on standard error: a live table on a terminal, plain lines anywhere else."""

import asyncio
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from statistics import fmean

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from swarmboard.harness.errors import say
from swarmboard.harness.models.dispatch import Spent

LIVE_SECONDS, PLAIN_SECONDS = 0.25, 15
RATE_SECONDS = 600
"""Rates look back this far, so that the burst of a resumed training soon stops flattering them."""


@dataclass
class Tally:
    """One run's progress. Its units of work are test items, training trials and fine-tuning steps."""

    name: str
    items: int
    items_done: int = 0
    score_sum: float = 0.0
    worked: int = 0
    """Units done by this command."""
    training: dict[str, tuple[str, int]] = field(default_factory=dict)
    """For each training under way, its stage and units left."""
    rewards: deque[float] = field(default_factory=lambda: deque(maxlen=100))

    def resume(self, score: float) -> None:
        self.items_done += 1
        self.score_sum += score

    def solved(self, score: float) -> None:
        self.resume(score)
        self.worked += 1

    def train(self, key: str, stage: str, left: int) -> None:
        self.training[key] = stage, left

    def advance(self, key: str, reward: float | None = None) -> None:
        stage, left = self.training.get(key, ("training", 0))
        self.train(key, stage, max(left - 1, 0))
        self.worked += 1
        if reward is not None:
            self.rewards.append(reward)

    def trained(self, key: str) -> None:
        self.training.pop(key, None)

    @property
    def left(self) -> int:
        return self.items - self.items_done + sum(left for _, left in list(self.training.values()))

    def describe(self) -> str:
        parts = [f"{self.items_done}/{self.items} items"]
        if self.items_done:
            parts.append(f"score {self.score_sum / self.items_done:.3f}")
        if training := list(self.training.values()):
            stage, _ = max(training, key=lambda entry: entry[1])  # the seed furthest behind
            parts.append(f"training: {stage}" + (f", reward {fmean(self.rewards):.2f}" if self.rewards else ""))
        return ", ".join(parts)


class Pace:
    """Tokens per second and time left."""

    def __init__(self, tallies: Sequence[Tally], spent: Spent) -> None:
        self._tallies, self._spent = tallies, spent
        self._history = deque([self._now()])
        self._began = time.monotonic()

    def _now(self) -> tuple[float, int, list[int]]:
        return time.monotonic(), self._spent.tokens, [tally.worked for tally in self._tallies]

    def describe(self) -> str:
        self._history.append(self._now())
        now, tokens, worked = self._history[-1]
        while len(self._history) > 2 and self._history[1][0] < now - RATE_SECONDS:
            self._history.popleft()
        then, tokens_then, worked_then = self._history[0]
        seconds = max(now - then, 1e-9)
        # Runs go on side by side at their own pace, so the slowest decides.
        paces = [(t.left, new - old) for t, new, old in zip(self._tallies, worked, worked_then, strict=True) if t.left]
        known = all(done for _, done in paces)
        left = _clock(max((left * seconds / done for left, done in paces), default=0)) if known else "?"
        return (
            f"{self._spent.calls:,} calls sent, {tokens:,} tokens, {(tokens - tokens_then) / seconds:,.0f} tokens/s, "
            f"{_clock(now - self._began)} gone, {left} left"
        )


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


@contextmanager
def _live(tallies: Sequence[Tally], pace: Pace) -> Iterator[Callable[[], None]]:
    with Live(console=Console(stderr=True), auto_refresh=False, redirect_stdout=False) as live:

        def draw() -> None:
            table = Table.grid(padding=(0, 2))
            for tally in sorted(tallies, key=lambda tally: not tally.left):
                bar = ProgressBar(tally.worked + tally.left, tally.worked, width=16)
                table.add_row(Text(tally.name), bar, Text(tally.describe()))
            live.update(Group(Text(pace.describe()), table), refresh=True)

        yield draw


@contextmanager
def _plain(tallies: Sequence[Tally], pace: Pace) -> Iterator[Callable[[], None]]:
    printed: set[str] = set()

    def draw() -> None:
        lines = [f"{tally.name}: {tally.describe()}" for tally in tallies]
        say("\n".join([*(line for line in lines if line not in printed), pace.describe()]))
        printed.clear()
        printed.update(lines)

    yield draw


@asynccontextmanager
async def show_progress(tallies: Sequence[Tally], spent: Spent) -> AsyncIterator[None]:
    display, seconds = (_live, LIVE_SECONDS) if sys.stderr.isatty() else (_plain, PLAIN_SECONDS)
    with display(tallies, Pace(tallies, spent)) as draw:

        async def redraw() -> None:
            while True:
                await asyncio.sleep(seconds)
                draw()

        drawing = asyncio.create_task(redraw())
        try:
            yield
        finally:
            drawing.cancel()
            draw()
