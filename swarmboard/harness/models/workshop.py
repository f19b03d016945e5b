"""Heavy jobs that may run on another machine, and what they have at hand there."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from swarmboard.harness.models.workbench import Workbench

T = TypeVar("T")


class Workshop(Protocol):
    """For a job of a training."""

    seed: int
    weights: Path
    """Where to keep large files. It outlasts an interruption and is never committed."""
    workbench: Workbench

    def report(self, stage: str, *, trials: int = 0, rounds: int = 0, steps: int = 0) -> None:
        """Name the stage and all that is left: trials, in so many rounds one after another, and workbench steps."""

    def step_done(self, seconds: float) -> None:
        """Count a step on the workbench. Like `report`, it may be called from there."""


@dataclass(frozen=True)
class Portable(Generic[T]):
    """A job for the workbench that needs nothing of this machine but one folder, which it only reads."""

    work: Callable[[Workbench, Path], T]
    folder: Path

    def __call__(self, workbench: Workbench) -> T:
        return self.work(workbench, self.folder)
