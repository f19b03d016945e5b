"""Measuring the cost of one item: its model calls, their tokens, and the latency of their critical path.

This is the attributed cost: a reused reply counts with the tokens and time that it took when it was generated. Within
one item a greedy request is charged once, because any implementation could keep its reply, and only some do.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Generic, TypeVar

from swarmboard.harness.models.requests import Completion, Request
from swarmboard.harness.storage.format import Cost

T = TypeVar("T")
CALLS_PER_TURN = 64
"""An item lets the others run after this many calls, because a call that is answered from the tape never waits."""
POLL_SECONDS = 0.005
"""Seconds between two checks for calls that a finished system has left running in plain asyncio tasks."""


class Stopwatch:
    """Measures a tool's own time. It stands still while the tool waits for a `Model`, whose time is counted apart."""

    def __init__(self) -> None:
        self._began, self._pauses, self._seconds = time.perf_counter(), 0, 0.0
        self.has_used_model = False

    @property
    def seconds(self) -> float:
        return round(self._seconds + (0 if self._pauses else time.perf_counter() - self._began), 4)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave out the time of a block. Several such blocks may overlap."""
        self._seconds, self._pauses, self.has_used_model = self.seconds, self._pauses + 1, True
        try:
            yield
        finally:
            self._began, self._pauses = time.perf_counter(), self._pauses - 1


@dataclass
class Clock:
    """The virtual time of one branch. It adds up recorded call times, so queues and cache hits do not affect it."""

    path: tuple[str, ...] = ()
    """The names of this branch and of the branches that started it, outermost first."""
    seconds: float = 0.0
    """The latency from the start of the item to this point of the branch."""
    depth: int = 0
    """The number of calls in the longest chain that leads to this point."""
    compute_seconds: float = 0.0
    """The part of `seconds` that was spent in `Model.compute` and in tools, rather than in model calls."""
    received: int = 0
    """A bit for each of the item's greedy requests whose reply has reached this point, by `Meter.greedy`'s numbers."""
    stopwatch: Stopwatch | None = None
    """What times the tool that this branch belongs to, if it belongs to one."""

    def computed(self, seconds: float) -> None:
        """Advance the clock by time spent in `Model.compute`."""
        self.seconds += seconds
        self.compute_seconds += seconds

    def wait_for(self, other: "Clock") -> None:
        """Advance the clock to the end of another branch, if that is later."""
        if other.seconds > self.seconds:
            self.seconds, self.compute_seconds = other.seconds, other.compute_seconds
        self.depth = max(self.depth, other.depth)
        self.received |= other.received


BRANCH_CLOCK: ContextVar[Clock] = ContextVar("branch_clock")
"""The current branch's clock. A plain asyncio task shares its parent's, so its calls are timed as serial."""


@dataclass(frozen=True)
class Branch(Generic[T]):
    """A coroutine started by `Model.start`. Awaiting it gives its result and advances the caller's clock to its end."""

    task: asyncio.Task[T]
    clock: Clock
    meter: "Meter"

    def __await__(self) -> Generator[Any, None, T]:
        try:
            return (yield from self.task.__await__())
        finally:
            self.meter.now().wait_for(self.clock)


@dataclass(frozen=True)
class Call:
    """One model call of an item."""

    path: tuple[str, ...]
    """The names of the branches and agents that made the call."""
    start: float
    """The virtual time at which it began, in seconds from the start of the item."""
    request: Request
    """What was asked."""
    completion: Completion
    """What the model replied."""
    role: str = ""
    """The role whose model was called, or the empty string for the backbone."""
    is_repeat: bool = False
    """Whether the item has been charged for the same greedy request already."""

    def as_dict(self) -> dict[str, Any]:
        """Return the call as it is stored in a trace."""
        place = {"path": "/".join(self.path), "role": self.role, "start": round(self.start, 4)}
        return {**place, **self.request.hashed(), **self.completion.stored()}


@dataclass(frozen=True)
class ToolRun:
    """One run of a tool, or of a program in the sandbox, as it is stored in a trace."""

    path: str
    """The names of the branches and agents that ran it, joined by slashes."""
    start: float
    """The virtual time at which it began, in seconds from the start of the item."""
    seconds: float
    """The time that it took."""
    name: str
    """The tool's name."""
    arguments: Any
    """What it was given."""
    result: str
    """The text that it returned."""


def cost_of(calls: Sequence[Call]) -> Cost:
    """Add up the cost of some calls, leaving out the repeats."""
    completions = [call.completion for call in calls if not call.is_repeat]
    return Cost(
        calls=len(completions),
        prompt_tokens=sum(each.prompt_tokens for each in completions),
        completion_tokens=sum(each.completion_tokens for each in completions),
        reasoning_tokens=sum(each.reasoning_tokens for each in completions),
        cached_tokens=sum(each.cached_tokens for each in completions),
        estimated_calls=sum(each.estimated for each in completions),
    )


@dataclass
class Meter:
    """Collects everything that a system does while it solves one item with one seed."""

    seed: int
    """The run's seed."""
    task: str
    """The task's name."""
    item: str
    """The item's id."""
    calls: list[Call] = field(default_factory=list)
    """The model calls, in the order in which they finished."""
    tool_runs: list[ToolRun] = field(default_factory=list)
    """The runs of tools, in the order in which they finished."""
    stderr: str = ""
    """The end of what the system wrote to standard error, if it is a program of its own."""
    cast: dict[str, Any] = field(default_factory=dict)
    """The `Model` of each of the system's further roles, by its name."""
    notes: dict[str, Any] = field(default_factory=dict)
    """The values given to `Model.note`."""
    clock: Clock = field(default_factory=Clock)
    """The clock of the system's main branch, which ends at the item's latency."""
    branches: list[Branch[Any]] = field(default_factory=list)
    """The branches started so far."""
    draws: Counter[str] = field(default_factory=Counter)
    """How often each path has made each sampled request or run each tool, so that a repeat is told apart."""
    greedy: dict[tuple[str, str], int] = field(default_factory=dict)
    """A number for each distinct greedy request so far, by its role and its content."""
    drawn: dict[str, dict[str | int, int]] = field(default_factory=dict)
    """For each pool of recorded replies, the number of the reply that each greedy prompt or sample has drawn."""
    solvers: Sequence[Callable[..., Awaitable[str]]] = ()
    """The solvers given to `Model.compare`."""
    picked: int = 0
    """The index of the solver that the system picked."""
    queued_seconds: float = 0.0
    """Wall-clock seconds in `Model.compute` without a key, mostly spent waiting for the workbench."""
    watch: Callable[[Call | ToolRun], None] | None = None
    """A function to call with each finished call and run of a tool."""
    tokens: int = 0
    """The input and output tokens that the item has been charged."""
    local_tokens: int = 0
    """The tokens that the system's own local models have read in `Model.compute`."""
    started: int = 0
    """The number of model calls that the system has asked for."""
    under_way: int = 0
    """The number of model calls and computations that the harness is working on."""
    abandoned: list[asyncio.Task[Any]] = field(default_factory=list)
    """The calls that the system started and then cancelled. They run to their end, since they are paid for."""
    idle_seconds: float = 0.0
    """Wall-clock seconds in which the system has waited for something other than the harness."""
    check_limits: Callable[[], None] | None = None
    """A function that ends the item if it has exceeded a limit."""
    limit_exceeded: str | None = None
    """The limit that ended the item, if one did: "calls", "tokens" or "seconds"."""
    ended: bool = False
    """Whether the item is over, so that no further call could be charged to it."""

    async def admit_call(self) -> None:
        """Count a new call, or cancel its caller if the item is over."""
        if self.started % CALLS_PER_TURN == CALLS_PER_TURN - 1:
            await asyncio.sleep(0)
        self.started += 1
        if self.check_limits:
            self.check_limits()
        if self.ended:
            await asyncio.sleep(0)
            raise asyncio.CancelledError

    def add(self, call: Call, clock: Clock) -> None:
        """Charge a finished call to the item, and to the clock of the branch that made it.

        A repeat takes no time in a branch that has its reply already. Any other branch has to wait for that reply.
        """
        bit = 0
        if call.request.seed is None:
            if (request := (call.role, repr(call.request))) in self.greedy:
                call = replace(call, is_repeat=True)
            bit = 1 << self.greedy.setdefault(request, len(self.greedy))
        if not clock.received & bit:
            clock.seconds += call.completion.seconds
            clock.depth += 1
            clock.received |= bit
        self.calls.append(call)
        if not call.is_repeat:
            self.tokens += call.completion.prompt_tokens + call.completion.completion_tokens
        if self.watch:
            self.watch(call)
        if self.check_limits:
            self.check_limits()

    def add_tool_run(self, run: ToolRun) -> None:
        """Add a finished run of a tool to the item's trace."""
        self.tool_runs.append(run)
        if self.watch:
            self.watch(run)

    def beside_calls(self) -> dict[str, Any]:
        """Return the parts of the item's trace other than its calls: tool runs and standard error, if it has any."""
        parts = {"tools": list(map(vars, self.tool_runs)), "stderr": self.stderr}
        return {name: part for name, part in parts.items() if part}

    def now(self) -> Clock:
        """Return the clock of the branch that is running."""
        return BRANCH_CLOCK.get(self.clock)

    async def wait_for_rest(self) -> None:
        """Wait for the branches and calls that the system left running, so that its cost does not depend on a race."""
        await asyncio.sleep(0)  # lets a task that has just been created make its call
        while (running := [task for task in self._tasks() if not task.done()]) or self.under_way:
            await (asyncio.wait(running) if running else asyncio.sleep(POLL_SECONDS))

    def cancel_branches(self) -> None:
        """Cancel the branches that are still running."""
        for branch in self.branches:
            branch.task.cancel()

    def abort(self) -> None:
        """Cancel all that is still running, without waiting to charge it."""
        self.limit_exceeded, self.ended = None, True
        for task in self._tasks():
            task.cancel()

    def _tasks(self) -> list[asyncio.Task[Any]]:
        return [*(branch.task for branch in self.branches), *self.abandoned]

    def cost(self) -> Cost:
        """Return what the item has been charged so far."""
        return cost_of(self.calls).model_copy(update={"local_tokens": self.local_tokens})

    def cut_off(self) -> set[str]:
        """Return the texts of the replies that reached the output limit."""
        return {call.completion.text for call in self.calls if call.completion.finish == "length"}

    def ended_in(self, finish: str) -> int:
        """Count the calls with this finish reason, leaving out the repeats."""
        return sum(call.completion.finish == finish for call in self.calls if not call.is_repeat)
