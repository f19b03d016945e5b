"""Benchmarks and leaderboards for LLM reasoning and multi-agent systems."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from swarmboard.api import load, run
    from swarmboard.harness.contracts import Chosen, Problem, System, Trained, Training
    from swarmboard.harness.errors import BadInput, Incomplete, Overflow, SystemCrash
    from swarmboard.harness.models.handle import Model
    from swarmboard.harness.models.scripted import ScriptedModel
    from swarmboard.harness.signatures import system
    from swarmboard.systems.own_swarms import dynaswarm, gptswarm
    from swarmboard.thoughts import vote

__all__ = [
    "BadInput",
    "Chosen",
    "Incomplete",
    "Model",
    "Overflow",
    "Problem",
    "ScriptedModel",
    "System",
    "SystemCrash",
    "Trained",
    "Training",
    "dynaswarm",
    "gptswarm",
    "load",
    "run",
    "system",
    "vote",
]

_HOMES = (
    "harness.errors",
    "harness.contracts",
    "harness.models.scripted",
    "harness.signatures",
    "thoughts",
    "api",
    "systems.own_swarms",
)


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `bench --help` starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'swarmboard' has no attribute {name!r}")
    modules = (import_module(f"swarmboard.{home}") for home in _HOMES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))


def __dir__() -> list[str]:
    return __all__
