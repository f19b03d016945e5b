"""The workbench: the one thread that does all of a command's torch work and other heavy computation."""

import asyncio
import re
import threading
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar, cast

from swarmboard.harness.errors import Incomplete

T = TypeVar("T")
DEVICE_FAULT = re.compile(r"out of memory|can't allocate memory|^CUDA error(?!: device-side assert)")
"""Matches torch's errors that are caused by the machine, and so must not count against a system."""


@contextmanager
def device_faults() -> Iterator[None]:
    """Turn out-of-memory and CUDA errors into `Incomplete`, so that the item stays unfinished and is not scored 0."""
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, MemoryError) or DEVICE_FAULT.search(str(error)):
            raise Incomplete(f"A local model failed on this machine: {error!r:.300}.") from error
        raise


class Workbench:
    """A single thread that runs heavy jobs one at a time.

    In-process generation, fine-tuning and a system's own computations take turns here, so that none inflates another's
    timing or memory use. The harness makes it. A system receives it through `Model.compute`, and a `fit` function as
    `training.workbench`.

    Example:
        >>> def prepare(workbench):
        ...     vocabulary = workbench.resident("vocabulary", lambda: {"cat", "dog"})
        ...     return lambda: "cat" in vocabulary
        >>> asyncio.run(sb.ScriptedModel("").compute(None, prepare))
        True
    """

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "workbench")
        self._closing = threading.Event()
        self._resident: dict[Hashable, Any] = {}

    async def run(self, job: Callable[[], T]) -> T:
        """Run a job on the workbench's thread, after those that are already queued, and return its result.

        Args:
            job: A function without arguments.

        Raises:
            Incomplete: If the job runs out of memory or the GPU fails.

        Example:
            >>> from swarmboard.harness.models.workbench import Workbench
            >>> asyncio.run(Workbench().run(lambda: sum(range(10))))
            45
        """
        with device_faults():
            return await asyncio.wrap_future(self.submit(job))

    def submit(self, job: Callable[[], T]) -> Future[T]:
        """Queue a job from code that is not async, and return a future for its result.

        Args:
            job: A function without arguments.

        Example:
            >>> from swarmboard.harness.models.workbench import Workbench
            >>> Workbench().submit(lambda: sum(range(10))).result()
            45
        """
        return self._thread.submit(job)

    @asynccontextmanager
    async def paused(self) -> AsyncIterator[None]:
        """Wait for the jobs that are already queued, and start no other during this block. The harness calls this."""
        over = threading.Event()
        first, _ = self.submit(lambda: None), self.submit(over.wait)
        try:
            await asyncio.wrap_future(first)
            yield
        finally:
            over.set()

    def resident(self, key: Hashable, load: Callable[[], T]) -> T:
        """Load an object, such as a network, and keep it in memory for later jobs. Call this from within a job.

        Only one object is kept: asking for another key releases the previous one.

        Args:
            key: Identifies the object.
            load: A function that makes the object. It is called only if `key` is not the one in memory.

        Example:
            >>> from swarmboard.harness.models.workbench import Workbench
            >>> workbench = Workbench()
            >>> workbench.resident("network", lambda: "loaded"), workbench.resident("network", lambda: "loaded again")
            ('loaded', 'loaded')
        """
        if key not in self._resident:
            self._resident.clear()
            self._resident[key] = load()
        return cast(T, self._resident[key])

    def stop_if_closing(self) -> None:
        """End the current job if the command is stopping. A long job calls this between steps, so that Ctrl-C works.

        Raises:
            CancelledError: If the workbench is being closed.

        Example:
            >>> def train(workshop):
            ...     for step in range(1000):
            ...         workshop.workbench.stop_if_closing()
        """
        if self._closing.is_set():
            raise CancelledError

    def close(self) -> None:
        """Cancel the queued jobs, wait for the running one, and release the resident object. The harness calls this."""
        self._closing.set()
        self._thread.shutdown(cancel_futures=True)
        self._resident.clear()


class Workshop(Protocol):
    """What a job given to `training.offload` receives: the parts of `sb.Training` that also exist on a cluster.

    Example:
        >>> def job(workshop):
        ...     workshop.report("fine-tuning", steps=1)
        ...     (workshop.weights / "bias.txt").write_text("0.5")
        ...     workshop.step_done(seconds=0.1)
        >>> async def fit(training: sb.Training) -> None:
        ...     await training.offload(job)
    """

    seed: int
    """The seed of this training run."""
    weights: Path
    """The folder for weights and other large files. It survives an interruption, and git ignores it."""
    workbench: Workbench
    """The thread for heavy work."""

    def report(self, stage: str, *, trials: int = 0, rounds: int = 0, steps: int = 0) -> None:
        """Tell the progress display which stage the training is in and how much work is left. Any thread may call it.

        Args:
            stage: The name of the current stage.
            trials: The number of trials left in the whole training.
            rounds: The number of rounds, one after another, in which those trials will run.
            steps: The number of steps left on the workbench, such as gradient updates.

        Example:
            >>> async def fit(training: sb.Training) -> None:
            ...     training.report("prompt search", trials=60, rounds=3)
        """

    def step_done(self, seconds: float) -> None:
        """Count one finished workbench step for the progress display. Any thread may call it.

        Args:
            seconds: How long the step took, which is used to estimate the time left.

        Example:
            >>> async def fit(training: sb.Training) -> None:
            ...     training.report("fine-tuning", steps=1)
            ...     training.step_done(seconds=0.1)
        """


@dataclass(frozen=True)
class Counted(Generic[T]):
    """The result of work that ran a local language model, such as a selector, with the tokens that the model read.

    Return it from the work of `Model.compute` or from a job of `training.offload`. The caller then gets `value`, and
    the run reports `tokens` as local tokens, beside those of its model calls.

    Example:
        >>> def prepare(workbench):
        ...     return lambda: sb.Counted([0.2, 0.8], tokens=310)
        >>> asyncio.run(sb.ScriptedModel("").compute("scores", prepare))
        [0.2, 0.8]
    """

    value: T
    """The result of the work."""
    tokens: int
    """The number of tokens that the local model read."""


def counted(result: T | Counted[T]) -> Counted[T]:
    """Return the result of some work as a `Counted`, with no tokens unless it is one already."""
    return result if isinstance(result, Counted) else Counted(result, 0)


@dataclass(frozen=True)
class Portable(Generic[T]):
    """A workbench job that can run on another machine, because all it needs from this one is to read one folder."""

    work: Callable[[Workbench, Path], T]
    """The job. It takes the workbench and the folder's path on the machine where it runs."""
    folder: Path
    """The folder on this machine."""

    def __call__(self, workbench: Workbench) -> T:
        return self.work(workbench, self.folder)
