"""What is said and checked about a task's data before anything is paid for."""

from collections.abc import Iterable, Sequence
from typing import Any

from swarmboard.harness.config.settings import Settings
from swarmboard.harness.contracts import Task
from swarmboard.harness.errors import BadInput, blamed_on, say
from swarmboard.harness.planning.selection import Entry, few_shot_of, one_item, only_task
from swarmboard.harness.util.event_loop import to_completion

MOST_NAMED = 10
"""The most faulty items that a message names."""


def review(entries: Iterable[Entry]) -> None:
    """Say how each task of these runs was read, and check the labels of the items that they use."""
    used: dict[int, tuple[Task, dict[str, None]]] = {}
    for entry in entries:
        _, items = used.setdefault(id(entry.task), (entry.task, {}))
        folds = [entry.folds[number] for number in set(entry.items.values())] if entry.system.fit else []
        items |= dict.fromkeys([*entry.items, *(item for fold in folds for item in (*fold.train, *fold.dev))])
    for task, items in used.values():
        describe(task)
        check_labels(task, list(items))


def preview(settings: Settings) -> dict[str, Any]:
    """Return one item's prompt and label, for `bench data --show`, after checking the labels of all items."""
    task, values = only_task(settings)
    describe(task)
    with blamed_on(f"The task {task.name} cannot be shown", BadInput):
        folds = task.folds()
        first = next(iter(folds[min(folds)].test), None) or next(iter(task.problems))
        [(item, fold)] = one_item(task, folds, settings.item or first).items()
        few_shot = few_shot_of(task, values, folds)
        problem = few_shot.problem(item, fold) if few_shot else task.problems[item]
        shown = {"task": task.name, "item": item, "prompt": problem.prompt, "label": task.labels[item]}
    check_labels(task, list(task.problems))
    return shown


def describe(task: Task) -> None:
    """Print how a task's data was read, if the task had to decide that itself."""
    if task.how_it_was_read:
        say(f"{task.name}: {task.how_it_was_read}")


def check_labels(task: Task, items: Sequence[str]) -> None:
    """Name the items that cannot be graded properly. If most are such, refuse the task."""
    if not (faults := to_completion(task.ungradable(items))):
        return
    lines = [f"- item {item}: {fault}" for item, fault in list(faults.items())[:MOST_NAMED]]
    if len(faults) > MOST_NAMED:
        lines.append(f"- and {len(faults) - MOST_NAMED} more, such as {', '.join(list(faults)[MOST_NAMED:][:40])}")
    message = "\n".join([f"{len(faults)} of {len(items)} item(s) of {task.name} cannot be graded properly:", *lines])
    if 2 * len(faults) > len(items):
        raise BadInput(f"{message}\nCorrect them, or choose another grader with --set grader=.")
    say(f"Warning: {message}\nThey still count in the score.")
