"""The systems and tasks that a command names, with their options and items. No model is looked at yet."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, get_args

from swarmboard.built_in import SYSTEMS, TASKS, TRACKS
from swarmboard.harness import options
from swarmboard.harness.config.settings import Settings
from swarmboard.harness.contracts import NO_MODEL, Fold, Problem, System, Task, TunedModel
from swarmboard.harness.errors import BadInput, blamed_on, errors_prefixed_with, hint, say, unknown
from swarmboard.harness.planning.decorator import check_signatures, roles, teams
from swarmboard.harness.planning.few_shot import FewShot, few_shot_options
from swarmboard.harness.planning.identity.fingerprint import code_fingerprint, own_changes_ignored
from swarmboard.harness.planning.identity.origins import is_ours
from swarmboard.harness.planning.registry import built_in_tasks, by_name, find_systems, find_tasks
from swarmboard.harness.storage.format import JUDGE_ROLE, NO_BACKBONE
from swarmboard.harness.util.hashing import digest

Options = dict[str, Any]


@dataclass(frozen=True)
class Selection:
    """The systems and tasks of a command. Each appears once for every point of a sweep, with that point's options."""

    systems: list[tuple[System, Options]]
    tasks: list[tuple[type[Task], Options]]

    @property
    def to_tune(self) -> list[str]:
        """The names of the models that the systems ask to fine-tune."""
        return sorted({values[name] for system, values in self.systems for name in tuned_options(system, values)})

    def those(self, *, with_model: bool) -> "Selection":
        """Narrow the selection to the systems that need a model, or to those that need none."""
        systems = [(system, values) for system, values in self.systems if _needs_model(system, values) == with_model]
        return Selection(systems, self.tasks)


@dataclass(frozen=True)
class Entry:
    """One system on one task, each with a complete set of options. With a backbone it becomes a `Job`."""

    task: Task
    task_options: Options
    folds: dict[int, Fold]
    system: System
    options: Options
    items: dict[str, int]
    """The ids of the items to solve, each with the number of its fold."""
    seeds: Sequence[int]
    system_code: str
    """The fingerprint of the system's code."""
    task_code: str
    """The fingerprint of the task's code."""
    few_shot: FewShot | None
    """The worked examples that go before the prompts, if `shots` asks for any."""

    def problem(self, item: str, fold: int) -> Problem:
        """Return an item's problem as a system sees it in this fold."""
        return self.few_shot.problem(item, fold) if self.few_shot else self.task.problems[item]

    @property
    def uses_model(self) -> bool:
        return _needs_model(self.system, self.options)

    @property
    def stored_options(self) -> Options:
        """The system's options as `run.json` holds them."""
        return options.stored(self.options, system_options(self.system))

    @property
    def former_names(self) -> dict[str, str]:
        return options.former_names(system_options(self.system) | task_options(type(self.task)))

    def backbones(self, settings: Settings) -> list[Any]:
        """List the backbones to run on. A system that needs no model runs once, without any."""
        return settings.backbone if self.uses_model else [NO_BACKBONE]

    def role_models(self, settings: Settings, backbone: Any) -> dict[str, Any]:
        """Name the model for each of the system's roles. The backbone plays those that `--model` does not fill."""
        played = roles(self.system.solve, settings.model) if self.uses_model else []
        return {role: settings.model.get(role.lower(), backbone) for role in played}

    def changed(self, settings: Settings) -> Options:
        """Return the options and request settings that differ from their defaults. They label a leaderboard's rows."""
        declared = system_options(self.system)
        own, fixed = _changed(self.options, declared), options.renamed(self.system.fixed, declared)
        request = settings.model_dump(include={"max_tokens", "max_reasoning_tokens"}, exclude_none=True)
        return {
            **{name: value for name, value in own.items() if name not in fixed},
            **_changed(self.task_options, task_options(type(self.task))),
            **{role: str(name) for role, name in self.role_models(settings, None).items() if name},
            **(request | settings.request if self.uses_model else {}),
            **settings.item_limits,
        }


def control_of(entry: Entry) -> str | None:
    """Return the name of the system that is a run's equal-cost control, or None if the run gets no control."""
    control = TRACKS[entry.task.track].control
    return control.system if control and entry.uses_model and entry.system.name != control.system else None


def select(settings: Settings) -> Selection:
    """Find the systems and tasks that the settings name, and resolve their options."""
    systems = by_name("system", settings.system, find_systems)
    by_default = built_in_tasks({system.track for system in systems.values()}) if systems else TASKS
    tasks = by_name("task", settings.task or by_default, find_tasks)
    if both := systems.keys() & tasks.keys():
        raise BadInput(f"A system and a task are both called {both.pop()!r}. Rename one.")
    for system in systems.values():
        check_signatures(system)
    known = {role.lower() for system in systems.values() for role in roles(system.solve, settings.model)}
    if strange := settings.model.keys() - known - settings.optional - {JUDGE_ROLE}:
        teamed = (each for system in systems.values() for each in teams(system.solve, settings.model).items())
        known |= {f"{name.lower()}{len(members) + 1}" for name, members in teamed}  # members are numbered without gaps
        raise BadInput(f"--model: {unknown('role', min(strange), known)} A role is a further `sb.Model` parameter.")
    owners = list(map(_as_owner, systems.values()))
    owners += [options.Owner(name, "task", task_options(task)) for name, task in tasks.items()]
    sweeps = options.assign(owners, settings.set, settings.optional)
    return Selection(
        [(system, values) for name, system in systems.items() for values in sweeps[name]],
        [(task, options.stored(values, task_options(task))) for name, task in tasks.items() for values in sweeps[name]],
    )


def select_to_run(settings: Settings) -> Selection:
    """Do what `select` does, and also check that the settings name all that a run needs."""
    with errors_prefixed_with(settings.origin):
        return _select_to_run(settings)


def _select_to_run(settings: Settings) -> Selection:
    if not settings.system:
        raise BadInput(f"Name a suite, or a --system: {', '.join(SYSTEMS)}, or a .py file.")
    if settings.seed is not None and settings.item is None:
        raise BadInput("--seed goes with --item. For a whole run, --seeds N gives seeds 0 to N-1.")
    selection = select(settings)
    _check_partners(selection)
    if not selection.those(with_model=True).systems:
        return selection
    if not settings.backbone or NO_BACKBONE in settings.backbone:
        raise BadInput("Name a --backbone: a preset from `bench list`, a Hugging Face id, a folder or a served model.")
    named = {str(name).lower() for name in (*settings.backbone, *settings.model.values())}
    tables = set(map(str.lower, settings.models))
    if (unused := tables - named) and (plain := named - tables):  # probably a typing error in a name
        guess = hint(table := min(unused), plain)
        say(f"Warning: nothing uses [models.{table}], and {', '.join(sorted(plain))} has no table.{guess}")
    return selection


def load_task(task: type[Task], values: Options) -> Task:
    with blamed_on(f"The task {task.name} cannot be loaded", BadInput), own_changes_ignored([task]):
        return task(**options.bound(task, values))


def only_task(settings: Settings) -> tuple[Task, Options]:
    """Load the one task of a command that runs no system, and return it with its options."""
    first, *others = select(settings).tasks
    if others:
        raise BadInput("This command takes one task, with one value for each option.")
    return load_task(*first), first[1]


def entries(settings: Settings, selection: Selection) -> Iterator[Entry]:
    """Load the selected tasks, and pair each with every selected system of its track."""
    seeds = range(settings.seeds) if settings.item is None else [settings.seed or 0]
    systems = {system.name: system for system, _ in selection.systems}
    codes = {name: code_fingerprint(system) for name, system in systems.items()}
    judged = False
    for task_type, chosen in selection.tasks:
        task_code, task = code_fingerprint(task_type), load_task(task_type, chosen)
        with blamed_on(f"The task {task.name} cannot be split", BadInput):
            folds = task.folds()
            items = _subset(task, settings) if settings.item is None else one_item(task, folds, settings.item)
        few_shot = few_shot_of(task, chosen, folds)
        judged |= task.uses_judge_model
        for system, values in selection.systems:
            if system.track != task.track:
                continue
            if system.fit:
                _check_training_items(task, folds, system, items, settings)
            yield Entry(task, chosen, folds, system, values, items, seeds, codes[system.name], task_code, few_shot)
    played = {role.lower() for system in systems.values() for role in roles(system.solve)}
    if JUDGE_ROLE in settings.model.keys() - settings.optional - played and not judged:
        raise BadInput(f"--model {JUDGE_ROLE}: no task of this run uses a judge model. Add --set grader=judge.")


def few_shot_of(task: Task, values: Options, folds: dict[int, Fold]) -> FewShot | None:
    """Return the examples that `shots` asks for. A task with an option of that name chooses its own."""
    shots = 0 if "shots" in options.declared(type(task)) else values.get("shots", 0)
    return FewShot(task, folds, shots) if shots else None


def judge_of(task: Task, settings: Settings) -> Any:
    """Name the task's judge model, or return None if it uses none."""
    if task.uses_judge_model and JUDGE_ROLE not in settings.model:
        raise BadInput(f"{task.name} is graded by a model. Name that judge with --model {JUDGE_ROLE}=NAME.")
    return settings.model[JUDGE_ROLE] if task.uses_judge_model else None


def task_functions(task: type[Task]) -> list[Callable[..., Any]]:
    """List the functions whose parameters are a task's options. Where two share a name, the later one has it."""
    return [few_shot_options, task] if TRACKS[task.track].few_shot else [task]


def task_options(task: type[Task]) -> dict[str, options.Option]:
    own = options.declared(task)
    return own | options.declared(*task_functions(task))


def system_options(system: System) -> dict[str, options.Option]:
    return options.declared(system.solve, system.fit)


def fit_only(system: System) -> set[str]:
    """Name the options that only the system's training reads."""
    return options.declared(system.fit).keys() - options.declared(system.solve).keys()


def tuned_options(system: System, values: Options) -> list[str]:
    """Name the system's options that, with these values, ask for a model to fine-tune."""
    return [
        name
        for name, option in system_options(system).items()
        if TunedModel in (option.type, *get_args(option.type)) and values[name] not in (NO_MODEL, *option.keywords)
    ]


def _as_owner(system: System) -> options.Owner:
    declared = system_options(system)
    return options.Owner(system.name, system.kind or system.name, declared, options.renamed(system.fixed, declared))


def _needs_model(system: System, values: Options) -> bool:
    with blamed_on(f"{system.name} cannot say whether it needs a model", BadInput):
        return bool(system.needs_model(values))


def _check_partners(selection: Selection) -> None:
    """Refuse a system that has no task of its track in the command, and a task that has no such system."""
    systems = {system.name: system.track for system, _ in selection.systems}
    tasks = {task.name: task.track for task, _ in selection.tasks}
    for kind, own, partner, others in (("system", systems, "task", tasks), ("task", tasks, "system", systems)):
        for name, track in own.items():
            if track not in others.values():
                raise BadInput(
                    f"The {kind} {name} is of the {track} track, and no {partner} of this command is. "
                    f"Leave it out, or add a --{partner} of that track; `bench list` shows them."
                )


def _subset(task: Task, settings: Settings) -> dict[str, int]:
    """Choose the items within `--limit`. The folds take turns, so that all are drawn on and the subsets nest."""
    turns = zip_longest(*([(item, fold) for item in items] for fold, items in task.items(settings.split).items()))
    if not (items := dict([entry for turn in turns for entry in turn if entry][: settings.limit])):
        raise BadInput(f"{task.name} has no {settings.split} items. --split full takes all that it has.")
    if settings.until_decided and not (is_ours(type(task).folds) and is_ours(type(task).items)):
        # The first items must be a fair sample, and a user's own splits may be sorted by subject or by difficulty.
        return {item: items[item] for item in sorted(items, key=digest)}
    return items


def one_item(task: Task, folds: dict[int, Fold], item: str) -> dict[str, int]:
    """Find the item that `--item` names, with the fold that tests it, or else with the first fold."""
    found = task.find(item)
    return {found: next((number for number, fold in folds.items() if found in fold.test), min(folds))}


def _check_training_items(
    task: Task, folds: dict[int, Fold], system: System, items: dict[str, int], settings: Settings
) -> None:
    """Refuse to test a system on items that it learns from, or to train it where there are none."""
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
