"""From settings to the list of runs. Whatever is wrong with a command shows here, before any paid request."""

import platform
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from itertools import zip_longest
from pathlib import Path
from typing import Any

from swarmboard.harness import options
from swarmboard.harness.config import Settings
from swarmboard.harness.contracts import System, Task, TunedModel
from swarmboard.harness.errors import BadInput
from swarmboard.harness.hashing import digest
from swarmboard.harness.models.backbones import Backbone, resolve
from swarmboard.harness.registry import SYSTEMS, TASKS, by_name, find_systems, find_tasks
from swarmboard.harness.runs import Manifest, Scope
from swarmboard.harness.sources import source_digest

Options = dict[str, Any]
FINGERPRINTED = {"task", "system", "backbone", "split", "options", "task_options", "request", "model", "tuned_models"}
FINGERPRINTED |= {"fingerprints", "grader_version"}


@dataclass(frozen=True)
class Job:
    """One run: a task, system, backbone and configuration."""

    task: Task
    system: System
    backbone: Backbone
    items: dict[str, int]
    """The items to solve, each with its fold."""
    manifest: Manifest
    folder: Path


@dataclass(frozen=True)
class Selection:
    """The systems and tasks of a command, each once for every point of a sweep."""

    systems: list[tuple[System, Options]]
    tasks: list[tuple[type[Task], Options]]

    @property
    def to_tune(self) -> list[str]:
        return sorted({values[name] for system, values in self.systems for name in _tuned_options(system)})


def select(settings: Settings) -> Selection:
    systems = by_name("system", settings.system, find_systems)
    tasks = by_name("task", settings.task or TASKS, find_tasks)
    owners = [options.Owner(name, each.kind or name, _system_options(each)) for name, each in systems.items()]
    owners += [options.Owner(name, "task", options.declared(task)) for name, task in tasks.items()]
    sweeps = options.assign(owners, settings.set)
    return Selection(
        [(system, values) for name, system in systems.items() for values in sweeps[name]],
        [(task, values) for name, task in tasks.items() for values in sweeps[name]],
    )


def make_plan(settings: Settings) -> list[Job]:
    if not settings.system:
        raise BadInput(f"Name a suite, or a --system: {', '.join(SYSTEMS)}.")
    selection = select(settings)
    if not settings.backbone:
        raise BadInput("Name a --backbone: a preset from `bench list`, a Hugging Face id, a folder or a served model.")
    backbones = [resolve(name, settings, selection.to_tune) for name in settings.backbone]
    jobs = {}
    for task_type, task_options in selection.tasks:
        task = task_type(**options.arguments(task_type, task_options))
        items = _interleave(task.items(settings.split), settings.limit)
        data = digest([(item, problem.question, task.labels[item]) for item, problem in task.problems.items()])
        for system, values in selection.systems:
            if system.fit and settings.split != "dev":
                _refuse_seen_items(task, system, items, settings.split)
            for backbone in backbones:
                manifest = _manifest(settings, task, task_options, data, system, values, backbone, list(items))
                name = f"{system.name}-{manifest.fingerprint[:10]}"
                folder = settings.out.joinpath(*map(_file_name, (task.name, backbone.name, name)))
                jobs[folder] = Job(task, system, backbone, items, manifest, folder)
    return list(jobs.values())


def _interleave(by_fold: dict[int, Sequence[str]], limit: int | None) -> dict[str, int]:
    """The folds take turns, so that a limit draws on all of them and subsets nest."""
    turns = zip_longest(*([(item, fold) for item in items] for fold, items in by_fold.items()))
    return dict([entry for turn in turns for entry in turn if entry][:limit])


def _refuse_seen_items(task: Task, system: System, items: dict[str, int], split: str) -> None:
    seen = {(item, number) for number, fold in task.folds().items() for item in (*fold.train, *fold.dev)}
    if not seen.isdisjoint(items.items()):
        raise BadInput(
            f"--split {split} of {task.name} holds the items that {system.name} learns from. Use --split test."
        )


def _manifest(
    settings: Settings,
    task: Task,
    task_options: Options,
    data: str,
    system: System,
    values: Options,
    backbone: Backbone,
    items: list[str],
) -> Manifest:
    tuned = {name: backbone.tuned[values[name]] for name in _tuned_options(system)}
    forced = {"max_tokens": settings.max_tokens} if settings.max_tokens else {}
    manifest = Manifest(
        task=task.name,
        system=system.name,
        backbone=backbone.name,
        split=settings.split,
        options=values | {name: chosen for name, (chosen, _) in tuned.items()},
        task_options=task_options,
        request=backbone.decoding.describe(),
        changed={
            **_changed(values, _system_options(system)),
            **_changed(task_options, options.declared(type(task))),
            **forced,
            **settings.request,
        },
        model=backbone.identity,
        tuned_models={name: {"id": weights.id, "revision": weights.revision} for name, (_, weights) in tuned.items()},
        fingerprints={
            "data": data,
            "prompts": source_digest(type(task), *task.sources),
            "system": source_digest(system.solve, system.fit, *system.sources),
        },
        grader_version=task.grader_version,
        engine=backbone.engine,
        concurrency=backbone.concurrency,
        timeout=backbone.timeout,
        environment=task.environment(),
        versions=_versions(),
        started=datetime.now(UTC).isoformat(timespec="microseconds"),
        scope=Scope(seeds=settings.seeds, items=items),
    )
    return manifest.model_copy(update={"fingerprint": digest(manifest.model_dump(include=FINGERPRINTED))})


def _system_options(system: System) -> dict[str, options.Option]:
    return options.declared(system.solve, system.fit)


def _tuned_options(system: System) -> list[str]:
    return [name for name, option in _system_options(system).items() if option.type == TunedModel]


def _changed(values: Options, declared: dict[str, options.Option]) -> Options:
    return {name: value for name, value in values.items() if value != declared[name].default}


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).strip("._")[-100:] or "model"


@cache
def _versions() -> dict[str, str]:
    names = ("swarmboard", "torch", "transformers", "peft", "vllm")
    installed = {name: found.version for name in names for found in metadata.distributions(name=name)}
    return {"python": platform.python_version(), **installed}
