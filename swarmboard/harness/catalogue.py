"""What `bench list` shows and `bench data` fetches."""

import inspect
from collections.abc import Callable
from typing import Any

from swarmboard.harness import options, registry
from swarmboard.harness.config import Settings, bundled_suites
from swarmboard.harness.models.backbones import weights_needed
from swarmboard.harness.models.presets import PRESETS
from swarmboard.harness.plan import select


def catalogue() -> dict[str, list[dict[str, Any]]]:
    def entry(name: str, described: object, *functions: Callable[..., Any] | None) -> dict[str, Any]:
        defaults = {key: option.default for key, option in options.declared(*functions).items()}
        return {"name": name, "about": inspect.getdoc(described), "options": defaults}

    return {
        "systems": [entry(s.name, s.solve, s.solve, s.fit) for [s] in map(registry.find_systems, registry.SYSTEMS)],
        "tasks": [entry(task.name, task, task) for task in map(registry.find_task, registry.TASKS)],
        "backbones": [
            {"name": name, "model": preset.model, "context": preset.context, "max_tokens": preset.max_tokens}
            for name, preset in PRESETS.items()
        ],
        "suites": [{"name": name} for name in bundled_suites()],
    }


def fetch(settings: Settings) -> list[dict[str, Any]]:
    """Download and check all that a run with these settings reads. This machine need not be able to run it."""
    selection = select(settings)
    weights = weights_needed(settings, selection.to_tune)
    tasks = {task.name: task(**options.arguments(task, values)) for task, values in selection.tasks}
    for model in weights:
        model.download()
    return [
        *({"name": name, "kind": "task", "detail": f"{len(task.problems):,} items"} for name, task in tasks.items()),
        *({"name": model.id, "kind": "model", "detail": f"revision {model.revision[:12]}"} for model in weights),
    ]
