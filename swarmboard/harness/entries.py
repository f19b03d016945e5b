"""What a command names: its systems and tasks with their options and items. No model is looked at yet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from swarmboard.harness import options
from swarmboard.harness.config import Settings
from swarmboard.harness.contracts import NO_MODEL, Fold, System, Task, TunedModel
from swarmboard.harness.errors import BadInput, blamed_on, say, unknown
from swarmboard.harness.registry import SYSTEMS, TASKS, by_name, find_systems, find_tasks
from swarmboard.harness.signatures import check_signatures, roles
from swarmboard.harness.sources import source_digest

Options = dict[str, Any]


@dataclass(frozen=True)
class Selection:
    """The systems and tasks of a command, each once for every point of a sweep."""

    systems: list[tuple[System, Options]]
    tasks: list[tuple[type[Task], Options]]

    @property
    def to_tune(self) -> list[str]:
        return sorted({values[name] for system, values in self.systems for name in tuned_options(system, values)})


@dataclass(frozen=True)
class Entry:
    """One system on one task."""

    task: Task
    task_options: Options
    folds: dict[int, Fold]
    system: System
    options: Options
    items: dict[str, int]
    """The items to solve, each with its fold."""
    seeds: Sequence[int]
    source: str
    """The fingerprint of the system's code."""

    def role_models(self, settings: Settings, backbone: Any) -> dict[str, Any]:
        """The backbone plays the roles that are given no other model."""
        return {role: settings.model.get(role.lower(), backbone) for role in roles(self.system.solve)}

    def changed(self, settings: Settings) -> Options:
        """What differs from the defaults, to tell rows apart by."""
        own = _changed(self.options, system_options(self.system))
        return {
            **{name: value for name, value in own.items() if name not in self.system.fixed},
            **_changed(self.task_options, options.declared(type(self.task))),
            **{role: str(name) for role, name in self.role_models(settings, None).items() if name},
            **({"max_tokens": settings.max_tokens} if settings.max_tokens else {}),
            **settings.request,
        }


def select(settings: Settings) -> Selection:
    systems = by_name("system", settings.system, find_systems)
    tasks = by_name("task", settings.task or TASKS, find_tasks)
    if both := systems.keys() & tasks.keys():
        raise BadInput(f"A system and a task are both called {both.pop()!r}. Rename one.")
    for system in systems.values():
        check_signatures(system)
    known = {role.lower() for system in systems.values() for role in roles(system.solve)}
    if strange := settings.model.keys() - known - settings.optional:
        raise BadInput(f"--model: {unknown('role', min(strange), known)} A role is a further `sb.Model` parameter.")
    owners = [options.Owner(name, s.kind or name, system_options(s), s.fixed) for name, s in systems.items()]
    owners += [options.Owner(name, "task", options.declared(task)) for name, task in tasks.items()]
    sweeps = options.assign(owners, settings.set, settings.optional)
    return Selection(
        [(system, values) for name, system in systems.items() for values in sweeps[name]],
        [(task, values) for name, task in tasks.items() for values in sweeps[name]],
    )


def select_to_run(settings: Settings) -> Selection:
    if not settings.system:
        raise BadInput(f"Name a suite, or a --system: {', '.join(SYSTEMS)}, or a .py file.")
    if settings.seed is not None and settings.item is None:
        raise BadInput("--seed goes with --item. For a whole run, --seeds N gives seeds 0 to N-1.")
    selection = select(settings)
    if not settings.backbone:
        raise BadInput("Name a --backbone: a preset from `bench list`, a Hugging Face id, a folder or a served model.")
    named = {str(name).lower() for name in (*settings.backbone, *settings.model.values())}
    tables = set(map(str.lower, settings.models))
    if (unused := tables - named) and (plain := named - tables):  # as after a slip in a name
        say(f"Warning: nothing uses [models.{min(unused)}], and {', '.join(sorted(plain))} has no table.")
    return selection


def load_task(task: type[Task], values: Options) -> Task:
    with blamed_on(f"The task {task.name} cannot be loaded", BadInput):
        return task(**options.bound(task, values))


def entries(settings: Settings, selection: Selection) -> Iterator[Entry]:
    seeds = range(settings.seeds) if settings.item is None else [settings.seed or 0]
    sources = {each.name: source_digest(each.solve, each.fit, *each.sources) for each, _ in selection.systems}
    for task_type, task_options in selection.tasks:
        task = load_task(task_type, task_options)
        with blamed_on(f"The task {task.name} cannot be split", BadInput):
            folds = task.folds()
            items = _subset(task, settings) if settings.item is None else _one(task, folds, settings.item)
        for system, values in selection.systems:
            if system.fit:
                _check_training_items(task, folds, system, items, settings)
            yield Entry(task, task_options, folds, system, values, items, seeds, sources[system.name])


def system_options(system: System) -> dict[str, options.Option]:
    return options.declared(system.solve, system.fit)


def tuned_options(system: System, values: Options) -> list[str]:
    declared = system_options(system).items()
    return [name for name, option in declared if option.type == TunedModel and values[name] != NO_MODEL]


def _subset(task: Task, settings: Settings) -> dict[str, int]:
    """The folds take turns, so that a limit draws on all of them and subsets nest."""
    turns = zip_longest(*([(item, fold) for item in items] for fold, items in task.items(settings.split).items()))
    if not (items := dict([entry for turn in turns for entry in turn if entry][: settings.limit])):
        raise BadInput(f"{task.name} has no {settings.split} items. --split full takes all that it has.")
    return items


def _one(task: Task, folds: dict[int, Fold], item: str) -> dict[str, int]:
    """Any item of the data set, with the fold that tests it, if one does."""
    found = task.find(item)
    return {found: next((number for number, fold in folds.items() if found in fold.test), min(folds))}


def _check_training_items(
    task: Task, folds: dict[int, Fold], system: System, items: dict[str, int], settings: Settings
) -> None:
    seen = {(item, number) for number, fold in folds.items() for item in (*fold.train, *fold.dev)}
    if settings.split != "dev" and settings.item is None and not seen.isdisjoint(items.items()):
        raise BadInput(
            f"--split {settings.split} of {task.name} holds the items that {system.name} learns from, "
            "and it must not be tested on those. Use --split test."
        )
    if not all(folds[number].train and folds[number].dev for number in set(items.values())):
        raise BadInput(f"{system.name} learns from train and dev items, which {task.name} lacks. {task.no_training}")


def _changed(values: Options, declared: dict[str, options.Option]) -> Options:
    return {name: value for name, value in values.items() if value != declared[name].default}
