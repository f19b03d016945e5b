"""Downloading a run's data and model weights ahead of time, for `bench data`."""

from collections.abc import Sequence
from typing import Any

from swarmboard.harness.config.settings import Settings
from swarmboard.harness.engines.resolve import resolve, weights_needed
from swarmboard.harness.planning.selection import load_task, select


def fetch(parts: Sequence[Settings]) -> list[dict[str, Any]]:
    """Download and verify everything that runs with these settings read, and return a row for each task and model.

    This machine need not be able to run the models.
    """
    selections = [(settings, select(settings)) for settings in parts]
    weights = dict.fromkeys(
        each for settings, chosen in selections for each in weights_needed(settings, chosen.to_tune)
    )
    tasks = {task.name: load_task(task, values) for _, chosen in selections for task, values in chosen.tasks}
    pools = {
        f"{name} on {task.name}": pool(task.name)
        for settings, chosen in selections
        for name in (*settings.backbone, *settings.model.values())
        if settings.about(name).is_recorded and (pool := resolve([name], settings, ())[0].pool)
        for task, _ in chosen.tasks
    }
    for model in weights:
        model.download()
    return [
        *({"name": name, "kind": "task", "detail": f"{len(task.problems):,} items"} for name, task in tasks.items()),
        *({"name": model.id, "kind": "model", "detail": f"revision {model.revision[:12]}"} for model in weights),
        *({"name": name, "kind": "replies", "detail": f"{len(pool.samples):,} items"} for name, pool in pools.items()),
    ]
