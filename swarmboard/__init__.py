"""Benchmarks and leaderboards for LLM reasoning and multi-agent systems."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swarmboard.api import load, run
    from swarmboard.harness.contracts import Problem
    from swarmboard.harness.errors import BadInput, Incomplete, Overflow, SystemCrash
    from swarmboard.harness.models.handle import Model
    from swarmboard.tasks.decorator import task
    from swarmboard.tasks.free_text import Question
    from swarmboard.tasks.own import Task

__all__ = [
    "BadInput",
    "Incomplete",
    "Model",
    "Overflow",
    "Problem",
    "Question",
    "SystemCrash",
    "Task",
    "load",
    "run",
    "task",
]

# The first that has a name wins, and the public Task is not the one in the contracts.
_HOMES = ("harness.errors", "harness.models.handle", "tasks.decorator", "harness.contracts", "api")


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `bench --help` starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'swarmboard' has no attribute {name!r}")
    modules = (import_module(f"swarmboard.{home}") for home in _HOMES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
