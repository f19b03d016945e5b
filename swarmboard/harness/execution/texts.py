"""Looking up the questions, labels and replies of a saved run, which its records leave out."""

from collections.abc import Callable
from typing import Any

from swarmboard.built_in import TASKS
from swarmboard.harness.config.settings import Settings
from swarmboard.harness.contracts import Task
from swarmboard.harness.errors import BadInput, errors_prefixed_with
from swarmboard.harness.execution.replay import find_code
from swarmboard.harness.planning import registry
from swarmboard.harness.planning.identity.parts import items_digest
from swarmboard.harness.planning.selection import load_task, select, task_options
from swarmboard.harness.storage.format import MANIFEST, Manifest, Run
from swarmboard.harness.storage.traces import read_traces
from swarmboard.harness.util.hashing import digest


def text_finder(given: Settings) -> Callable[[Run], dict[tuple[str, int], dict[str, Any]]]:
    """Return a function that gives the question, the label and the reply for each item and seed of a run.

    A run folder never decides what is imported, so a task of the user's must be among those in `given`.
    """
    tasks: dict[str, Task] = {}

    def texts(run: Run) -> dict[tuple[str, int], dict[str, Any]]:
        manifest, found = run.manifest, {}
        if (place := digest(manifest.task, manifest.task_options, manifest.fingerprints["data"])) not in tasks:
            with errors_prefixed_with(run.folder / MANIFEST):
                tasks[place] = _task_of(manifest, given)
        task = tasks[place]
        for view in run.views():
            traces = read_traces(view, prompts=bool(manifest.recorded_models))  # only local/ has recorded replies
            replies = {(trace["item"], trace["seed"]): trace["reply"] for trace in traces}
            for record in view.records():
                item, at = record.item, (record.item, record.seed)
                reply = replies.get(at, None if record.calls else record.answer)
                found[at] = {"question": task.problems[item].question, "label": task.labels[item], "reply": reply}
        return found

    return texts


def _task_of(manifest: Manifest, given: Settings) -> Task:
    """Load a run's task with the run's options, and make sure that its data is still the same."""
    kind: type[Task] = find_code("task", manifest.task, given.task, TASKS, registry.find_tasks)
    if reason := kind.cannot_replay(manifest.task_options):
        raise BadInput(f"The run {reason}.")
    known = manifest.task_options.keys() & task_options(kind).keys() & manifest.changed.keys()
    values = {name: [manifest.task_options[name]] for name in known}
    [chosen] = select(given.model_copy(update={"task": [kind], "set": values})).tasks
    task = load_task(*chosen)
    if manifest.fingerprints["data"] not in (
        items_digest(task, own) for own in (task.labels, task.labels_in_first_release())
    ):
        raise BadInput(f"The questions or labels of {task.name} have changed since, so they cannot be shown with it.")
    return task
