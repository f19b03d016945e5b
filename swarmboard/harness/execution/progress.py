"""Showing progress on standard error: a live table on a terminal, and plain lines anywhere else."""

import asyncio
import math
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from statistics import fmean

from swarmboard.harness.errors import say
from swarmboard.harness.models.limits import Spent
from swarmboard.harness.models.meter import Meter
from swarmboard.harness.models.requests import Engine

LIVE_SECONDS = 0.25
"""Seconds between redraws of the live table."""
PLAIN_SECONDS = 15
"""Seconds between progress lines when standard error is not a terminal."""
RATE_SECONDS = 120
"""The length of the window over which tokens per second are averaged."""
RECENT_ATTEMPTS = 500
"""The number of a run's latest items and trials from which the time of the next is estimated."""
SLOW_SECONDS = 10
"""The oldest item is named in the display once it has been open this long."""


def _recent() -> deque[float]:
    """Make a list of only the latest values, so that the fast start of a resumed run soon leaves the estimate."""
    return deque(maxlen=50)


@dataclass
class Stage:
    """The current stage of one training run, and the work that it has left."""

    name: str = "starting"
    """The stage's name, as the system reported it."""
    trials: int = 0
    """The number of trials left."""
    rounds: int = 0
    """The number of rounds, one after another, in which those trials will run."""
    steps: int = 0
    """The number of workbench steps left."""
    running: bool = False
    """Whether its steps have begun. Until then it is waiting for the workbench."""

    def update(self, name: str, trials: int, rounds: int, steps: int) -> None:
        """Store what the system has passed to `training.report`."""
        self.name, self.trials, self.rounds, self.steps = name, trials, rounds, steps


@dataclass
class RunProgress:
    """The progress of one run."""

    name: str
    """The run's label in the display."""
    items: int
    """The number of items to solve, counting each seed separately."""
    items_done: int = 0
    """The number of finished items, including those of earlier commands."""
    score_sum: float = 0.0
    """The sum of their scores."""
    completed: int = 0
    """The number of items, trials and steps that this command has finished."""
    training: dict[str, Stage] = field(default_factory=dict)
    """The training runs in progress, by the name of their seed and fold."""
    rewards: deque[float] = field(default_factory=_recent)
    """The scores of recent training trials."""
    attempts_done: int = 0
    """The number of items and trials that this command has finished."""
    endings: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=RECENT_ATTEMPTS))
    """The times at which the first item began and recent ones ended, each with the `seconds_open` until then."""
    _closed_seconds: float = 0.0
    """The total time for which the finished items and trials were open, without their time at the workbench."""
    _began_sum: float = 0.0
    """The sum of the start times of the open ones."""
    compute_seconds: deque[float] = field(default_factory=_recent)
    """The times for which recent items and trials computed on the workbench."""
    step_seconds: deque[float] = field(default_factory=_recent)
    """The times of recent training steps."""
    open_items: dict[object, tuple[float, str, int]] = field(default_factory=dict)
    """The start time, id and seed of each item or trial that is being solved, oldest first."""
    comparison: str = ""
    """How far its comparison under `--until-decided` has got."""
    is_decided: bool = False
    """Whether all its comparisons are decided, so that the rest of its items are not needed."""

    @contextmanager
    def working_on(self, item: str, seed: int) -> Iterator[None]:
        """Count an item or trial as open during this block."""
        self.open_items[token := object()] = (began := time.monotonic()), item, seed
        self._began_sum += began
        if not self.endings:
            self.endings.append((began, 0.0))
        try:
            yield
        finally:
            del self.open_items[token]
            self._began_sum -= began
            self._closed_seconds += time.monotonic() - began

    def seconds_open(self) -> float:
        """Return the total time for which the run's items and trials have been open, including those that still are."""
        return self._closed_seconds + len(self.open_items) * time.monotonic() - self._began_sum

    @property
    def attempt_seconds(self) -> float:
        """The time that an item or trial takes. Open ones count too, because the first to finish are the quick ones."""
        return max(self.endings[-1][1] - self.endings[0][1], 0) / (len(self.endings) - 1) if self.attempts_done else 0

    @property
    def at_once(self) -> float:
        """The average number of items and trials that were open while the recent ones were being solved."""
        seconds = self.endings[-1][0] - self.endings[0][0] if self.attempts_done else 0
        return self.attempt_seconds * (len(self.endings) - 1) / seconds if seconds else 0

    def add_score(self, score: float) -> None:
        """Count a finished item, whichever command solved it."""
        self.items_done += 1
        self.score_sum += score

    def item_done(self, score: float) -> None:
        """Count an item that this command has solved."""
        self.add_score(score)
        self.completed += 1

    def attempt_done(self, meter: Meter) -> None:
        """Note how long an item or trial took. Waiting for the workbench is left out, as it predicts nothing."""
        self.attempts_done += 1
        self._closed_seconds -= meter.queued_seconds
        self.endings.append((time.monotonic(), self.seconds_open()))
        if meter.queued_seconds:
            self.compute_seconds.append(meter.clock.compute_seconds)

    def trial_done(self, stage: Stage, reward: float) -> None:
        """Count a finished training trial."""
        stage.trials = max(stage.trials - 1, 0)
        self.rewards.append(reward)
        self.completed += 1

    def step_done(self, stage: Stage, seconds: float) -> None:
        """Count a finished workbench step, which also shows that this stage now has the workbench."""
        stage.steps = max(stage.steps - 1, 0)
        for each in self.training.values():
            each.running = each is stage
        self.step_seconds.append(seconds)
        self.completed += 1

    @property
    def attempts_left(self) -> int:
        """The number of test items and training trials that are left."""
        if self.is_decided:
            return len(self.open_items)
        return self.items - self.items_done + sum(stage.trials for stage in self.training.values())

    @property
    def steps_left(self) -> int:
        """The number of workbench steps that are left."""
        return sum(stage.steps for stage in self.training.values())

    @property
    def has_workbench(self) -> bool:
        """Whether one of this run's trainings is using the workbench."""
        return any(stage.running and stage.steps for stage in self.training.values())

    def describe(self) -> str:
        """Return the run's line of the display."""
        parts = [f"{self.items_done}/{self.items} items"]
        if self.items_done:
            parts.append(f"score {self.score_sum / self.items_done:.3f}")
        if self.training:
            shown = max(self.training.values(), key=lambda stage: (stage.trials, stage.running, stage.steps))
            parts.append(f"training: {shown.name}" + (f", reward {fmean(self.rewards):.2f}" if self.rewards else ""))
        return ", ".join(filter(None, [*parts, self.comparison]))


class OverallProgress:
    """The throughput and the estimated time left of all runs on one backbone.

    Args:
        runs: The progress of each run.
        spent: What the command has sent so far, or None if the runs use no model.
        engines: The engines, which may report on the requests that are under way.
    """

    def __init__(self, runs: Sequence[RunProgress], spent: Spent | None, engines: Iterable[Engine] = ()) -> None:
        self._runs, self._spent = runs, spent
        self._activities = [activity for engine in engines if (activity := getattr(engine, "activity", None))]
        self._began = time.monotonic()
        self._history = deque([(self._began, spent.tokens if spent else 0)])
        self._completed, self._due = 0, -math.inf

    def seconds_left(self) -> float | None:
        """Estimate the time left, or return None if too little has been measured.

        The model's part is the longer of two times: that of all remaining work, and that of the training rounds which
        must follow one another. Work on the workbench is added to it.
        """
        busy = [run for run in self._runs if run.attempts_left]
        steps = [seconds for run in self._runs for seconds in run.step_seconds]
        if not (all(run.attempts_done for run in busy) or (steps and any(run.steps_left for run in busy))):
            return None
        parallel, sequential, on_workbench, at_once = 0.0, 0.0, 0.0, sum(run.at_once for run in busy)
        for progress in busy:
            rounds = max((stage.rounds for stage in progress.training.values()), default=0)
            parallel += progress.attempt_seconds * progress.attempts_left / max(at_once, 1)
            sequential = max(sequential, progress.attempt_seconds * rounds)
            # A run that has not had the workbench yet is assumed to take as long per step as the others.
            on_workbench += progress.steps_left * fmean(progress.step_seconds or steps or [0])
            on_workbench += progress.attempts_left * fmean(progress.compute_seconds or [0])
        return max(parallel, sequential) + on_workbench

    def describe(self) -> str:
        """Return the display's line of totals."""
        now, activities = time.monotonic(), [activity() for activity in self._activities]
        under_way = sum(each.tokens for each in activities)
        tokens = under_way + (self._spent.tokens if self._spent else 0)
        self._history.append((now, tokens))
        while self._history[1][0] < now - RATE_SECONDS:
            self._history.popleft()
        then, tokens_then = self._history[0]
        window = max(now - then, 1e-9)
        # Waiting tells nothing new, so the estimate counts down until something is finished.
        if (completed := sum(run.completed for run in self._runs)) != self._completed:
            left = self.seconds_left()
            self._completed, self._due = completed, -math.inf if left is None else now + left
        parts = [f"{_clock(now - self._began)} elapsed", f"{_clock(self._due - now) if self._due >= now else '?'} left"]
        if self._spent:
            rate = f"{max(tokens - tokens_then, 0) / window:,.0f} tokens/s"
            parts[:0] = f"{self._spent.calls:,} calls sent", self._spent.describe_tokens(under_way), rate
        return ", ".join(filter(None, [*parts, *(each.doing for each in activities), self._oldest_item(now)]))

    def _oldest_item(self, now: float) -> str:
        firsts = [(next(iter(run.open_items.values())), run.name) for run in self._runs if run.open_items]
        (began, item, seed), name = min(firsts, default=((now, "", 0), ""))
        if now - began <= SLOW_SECONDS:
            return ""
        return f"oldest item: {item!r} of {name}, seed {seed}, {_clock(now - began)}"


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


@contextmanager
def _live(runs: Sequence[RunProgress], overall: OverallProgress) -> Iterator[Callable[[], None]]:
    """Yield a function that redraws a table with a progress bar for each run."""
    from rich.console import Console, Group
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    with Live(console=Console(stderr=True), auto_refresh=False, redirect_stdout=False) as live:

        def draw() -> None:
            table = Table.grid(padding=(0, 2))
            for progress in sorted(runs, key=lambda progress: (not progress.attempts_left, not progress.has_workbench)):
                bar = ProgressBar(
                    progress.completed + progress.attempts_left + progress.steps_left, progress.completed, width=16
                )
                table.add_row(Text(progress.name), bar, Text(progress.describe()))
            live.update(Group(Text(overall.describe()), table), refresh=True)

        yield draw


@contextmanager
def _plain(runs: Sequence[RunProgress], overall: OverallProgress) -> Iterator[Callable[[], None]]:
    """Yield a function that prints the totals, and the line of each run that has changed."""
    printed: set[str] = set()

    def draw() -> None:
        lines = [f"{progress.name}: {progress.describe()}" for progress in runs]
        say("\n".join([*(line for line in lines if line not in printed), overall.describe()]))
        printed.clear()
        printed.update(lines)

    yield draw


@asynccontextmanager
async def show_progress(
    runs: Sequence[RunProgress], spent: Spent | None, engines: Iterable[Engine], *, live: bool
) -> AsyncIterator[None]:
    """Show progress while the block runs. With `live`, a terminal gets a table that is redrawn in place."""
    display, seconds = (_live, LIVE_SECONDS) if live and sys.stderr.isatty() else (_plain, PLAIN_SECONDS)
    with display(runs, OverallProgress(runs, spent, engines)) as draw:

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
