"""`bench replay`: running the current code on a run's recorded replies.

No model is loaded and nothing is trained. An item that makes a request which is not on the tape is reported as changed.
"""

import asyncio
import shutil
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, TypeVar

from pydantic import ValidationError

from swarmboard.built_in import RESERVED_SYSTEMS, RESERVED_TASKS, SYSTEMS, TASKS, TRACKS
from swarmboard.harness import options
from swarmboard.harness.config.settings import Settings
from swarmboard.harness.contracts import System, Task, Trained
from swarmboard.harness.engines.resolve import no_backbone
from swarmboard.harness.errors import BadInput, errors_prefixed_with
from swarmboard.harness.execution.attempt import Evaluator
from swarmboard.harness.execution.grading import graded, status_of
from swarmboard.harness.execution.recorder import RunFolder, open_folder
from swarmboard.harness.execution.training import artifact_schema
from swarmboard.harness.models.decoding import Decoding
from swarmboard.harness.models.handle import Model
from swarmboard.harness.models.meter import Meter, cost_of
from swarmboard.harness.models.requests import Completion, Request
from swarmboard.harness.models.tape import Tape, TapeIndex, tape_key
from swarmboard.harness.models.workbench import Workbench
from swarmboard.harness.planning import registry
from swarmboard.harness.planning.decorator import unfilled
from swarmboard.harness.planning.identity.fingerprint import is_built_in, made_by
from swarmboard.harness.planning.jobs import Job, replayed_job
from swarmboard.harness.planning.selection import entries, fit_only, select, system_options, task_options
from swarmboard.harness.storage.format import (
    CALLS,
    JOURNALS,
    JUDGE_ROLE,
    MANIFEST,
    TAPE,
    TRAINED,
    Manifest,
    Record,
    Role,
    Run,
    damaged,
)
from swarmboard.harness.storage.journal import copy_journal, parts_of
from swarmboard.harness.storage.traces import read_tape, read_traces
from swarmboard.harness.util.entry_points import installed
from swarmboard.harness.util.event_loop import to_completion, together
from swarmboard.harness.util.hashing import digest

T = TypeVar("T")
CONCURRENT_ITEMS = 16
"""The number of items that are replayed concurrently."""
QUOTED_CHARACTERS = 300
"""How much of the end of a prompt is shown when its request is not on the tape."""


class NotOnTape(BadInput):
    """The system asked for something that the tape does not have. Its item gets no record, and the others go on."""


@dataclass(frozen=True)
class Replayed:
    """The outcome of a replay."""

    run: Run
    """The new run that the replay wrote."""
    changed: dict[tuple[str, int], str]
    """A description of what was not on the tape, for each item and seed that could not be replayed."""


@dataclass(frozen=True)
class TapeTransport:
    """Answers a system's requests from a tape alone. See `Transport` for its methods."""

    model: str
    """The hash of the recorded model's identity."""
    decoding: Decoding
    """The recorded run's request settings."""
    tape: Tape
    """A copy of the recorded run's tape."""
    workbench: Workbench
    """The thread for computations that are not recorded."""
    is_replay = True

    async def complete(self, request: Request) -> Completion:
        ending = request.messages[-1]["content"][-QUOTED_CHARACTERS:]
        return self._taped(tape_key(self.model, request), f"a request whose prompt ends {ending!r}")

    async def taped(self, key: str, work: Callable[[], Awaitable[Completion]], what: str) -> Completion:
        return self._taped(key, what)

    async def run(self, job: Callable[[Workbench], T]) -> T:
        return await self.workbench.run(partial(job, self.workbench))

    def _taped(self, key: str, what: str) -> Completion:
        if not (completion := self.tape.get(key)):
            raise NotOnTape(what)
        return completion


def plan_replay(run: Run, given: Settings, *, grade_only: bool) -> Job:
    """Make the job that replays a run.

    A run folder never decides what is imported. A system or task that is neither built in nor installed must be among
    those in `given`.

    Args:
        run: The recorded run.
        given: The settings of the replay command.
        grade_only: Whether to grade the recorded replies again without running the system.
    """
    manifest = run.manifest
    if grade_only and manifest.recorded_models:
        raise BadInput(
            f"{run.folder} keeps no replies, because they are recorded ones. Replay it without --grade-only."
        )
    # Read everything now, so that any damage is reported before an earlier replay is removed.
    deque(chain(read_tape(run.folder / TAPE), read_traces(run, prompts=grade_only), run.trainings()), maxlen=0)
    with errors_prefixed_with(run.folder / MANIFEST):
        task: type[Task] = find_code("task", manifest.task, given.task, TASKS, registry.find_tasks)
        system: System = find_code("system", manifest.system, given.system, SYSTEMS, registry.find_systems)
    if system.name not in RESERVED_SYSTEMS and is_built_in(system) and not made_by(system, manifest):
        raise BadInput(f"{run.folder} is not of the built-in system {system.name}. Pass its own system with --system.")
    if reason := task.cannot_replay(manifest.task_options):
        raise BadInput(f"{run.folder} {reason}.")
    settable = (task, manifest.task_options, task_options(task)), (system, manifest.options, system_options(system))
    # An option that was left at its default gets the current default, unless only training reads it.
    changed = options.renamed(manifest.changed, task_options(task) | system_options(system))
    pinned = {*changed, *manifest.tuned_models, *fit_only(system)}
    values = {
        f"{owner.name}.{name}".lower(): [value]
        for owner, recorded, declared in settable
        for name, value in options.renamed(recorded, declared).items()
        if name in declared and name in pinned and name not in getattr(owner, "fixed", ())
    }
    chosen = {"system": [system], "task": [task], "set": values, "split": manifest.split, "seeds": manifest.scope.seeds}
    settings = given.model_copy(update=chosen)
    with errors_prefixed_with(run.folder / MANIFEST):
        if not manifest.track == system.track == task.track:
            raise BadInput(f"{system.name} on {task.name} does not belong to the run's track, {manifest.track}.")
        [entry] = entries(settings, select(settings))
    items = {record.item: record.fold for record in run.records()}
    if gone := items.keys() - entry.task.problems.keys():
        raise BadInput(f"{run.folder} has item {min(gone)!r}, which is no longer in {task.name}.")
    if entry.task.uses_judge_model and not manifest.judge:
        raise BadInput(f"{task.name} is now graded by a model, whose verdicts {run.folder} lacks. Use `bench run`.")
    how = "graded" if grade_only else "replayed"
    job = replayed_job(settings, replace(entry, items=items), manifest, no_backbone(()), how)
    is_namesake = task.name not in RESERVED_TASKS and task.name in TASKS and is_built_in(task)
    if is_namesake and job.manifest.fingerprints["data"] != manifest.fingerprints["data"]:
        raise BadInput(f"{run.folder} is not of the built-in task {task.name}. Pass its own task with --task.")
    return job


def replay(run: Run, job: Job, *, grade_only: bool) -> Replayed:
    """Carry out a job from `plan_replay`.

    An earlier replay in the same folder is discarded, because a change to the harness does not change a fingerprint.
    """
    grade_only |= not TRACKS[run.manifest.track].replays_systems
    with open_folder(job.folder, job.manifest) as folder:
        shutil.rmtree(job.folder / TRAINED, ignore_errors=True)
        for part in [part for name in JOURNALS for part in parts_of(job.folder / name)]:
            part.unlink()
        for name in (TAPE, *[CALLS] * grade_only):
            copy_journal(run.folder / name, job.folder)
        for training in run.trainings():  # copying the folder could bring stray files, or follow links
            folder.add_training(training)
        changed = to_completion((_grade_again if grade_only else _solve_again)(run, job, folder))
    return Replayed(folder.run, dict(sorted(changed.items())))


async def _solve_again(run: Run, job: Job, folder: RunFolder) -> dict[tuple[str, int], str]:
    """Run the system on every recorded item, and return what was not on the tape by item and seed."""
    manifest, records, changed = run.manifest, list(run.records()), dict[tuple[str, int], str]()
    units = {(record.seed, record.fold) for record in records} if job.system.fit else ()
    trained = {unit: {unfilled(job.system.solve)[0]: _trained(run, job.system, *unit)} for unit in units}

    async def solve(record: Record) -> None:
        if record.status == "limit" and record.notes.get("limit") == "seconds":  # the tape cannot repeat a wait
            folder.add_record(record)
            return
        arguments = options.bound(job.system.solve, deepcopy(job.options)) | trained.get((record.seed, record.fold), {})
        problem = job.problem(record.item, record.fold)
        try:
            attempt = await evaluator.attempt(partial(job.system.solve, **arguments), problem, record.seed)
            anew = await evaluator.record(attempt, problem, record.fold)
            folder.add(anew, attempt.meter, attempt.reply, job.task.labels[record.item])
        except NotOnTape as missing:
            changed[record.item, record.seed] = str(missing)

    with _playback(folder) as connect:
        transports = {"": connect(manifest)} | {name: connect(role) for name, role in manifest.roles.items()}
        crashed = any(record.status == "error" for record in records)
        evaluator = Evaluator(
            job, job.with_pools(transports), crashed, judge=connect(manifest.judge) if manifest.judge else None
        )
        await _for_each(records, solve)
    return changed


@contextmanager
def _playback(folder: RunFolder) -> Iterator[Callable[[Manifest | Role], TapeTransport]]:
    """Open a replay's tape, and give a function that connects one of the recorded models to it."""
    with closing(Workbench()) as workbench, closing(TapeIndex()) as index:
        tape = folder.open_tape(index)
        yield lambda each: TapeTransport(digest(each.model), Decoding.described(each.request), tape, workbench)


async def _grade_again(run: Run, job: Job, folder: RunFolder) -> dict[tuple[str, int], str]:
    """Grade the recorded replies again. Other candidates were not saved, so `oracle` and `choice` are dropped."""
    traces = {
        (trace["item"], trace["seed"]): (
            trace["reply"],
            {call.get("finish") for call in trace["calls"]},
            {call["text"] for call in trace["calls"] if call.get("finish") == "length"},
        )
        for trace in read_traces(run, prompts=True)
    }
    changed: dict[tuple[str, int], str] = {}

    async def grade(record: Record) -> None:
        if record.status == "limit":  # there is no reply
            folder.add_record(record)
            return
        if (record.item, record.seed) not in traces and (record.calls and TRACKS[run.manifest.track].replays_systems):
            raise BadInput(f"{run.folder} lacks the reply to item {record.item}: its {CALLS} is missing.")
        reply, endings, cut_off = traces.get((record.item, record.seed), (str(record.answer or ""), set(), set()))
        meter = Meter(record.seed, job.task.name, record.item)
        try:
            model = Model(judge, meter, (JUDGE_ROLE,), JUDGE_ROLE) if judge else None
            anew = await graded(job.task, record.item, reply, model, cut_off)
        except NotOnTape as missing:
            changed[record.item, record.seed] = str(missing)
            return
        status = "error" if record.status == "error" else status_of(anew, endings)
        dropped = {"oracle": None, "choice": None, "grading": cost_of(meter.calls) if judge else None}
        folder.add_record(record.model_copy(update={**vars(anew), "status": status, **dropped}))

    with _playback(folder) as connect:
        judge = connect(run.manifest.judge) if run.manifest.judge else None
        await _for_each(list(run.records()), grade)
    return changed


async def _for_each(records: Sequence[Record], work: Callable[[Record], Any]) -> None:
    """Await `work` for each record, several at a time."""
    left = iter(records)

    async def worker() -> None:
        for record in left:
            await work(record)
            await asyncio.sleep(0)  # gives Ctrl-C a chance to cancel

    await together(*(worker() for _ in range(CONCURRENT_ITEMS)))


def _trained(run: Run, system: System, seed: int, fold: int) -> Trained[Any]:
    """Load a run's saved training for one seed and fold."""
    if not (training := run.training(seed, fold)):
        raise BadInput(f"{run.folder} has no saved training for seed {seed}, fold {fold}, so it cannot be replayed.")
    try:
        return Trained(artifact_schema(system).validate_python(training.artifact), run.weights(seed, fold))
    except ValidationError as errors:
        fault = damaged(run.trained(seed, fold), errors, "artifact")
        raise BadInput(f"The saved training does not fit the current version of {system.name}. {fault}") from None


def find_code(
    kind: str, name: str, given: Sequence[Any], built_in: Mapping[str, str], find: Callable[[Any], Any]
) -> Any:
    """Find the system or task that a run names: among those given, or else built in or installed."""
    if name in (own := registry.by_name(kind, given, find)):
        return own[name]
    if name not in built_in and name not in installed(kind):
        raise BadInput(f"The {kind} {name!r} is not built in. Pass it with --{kind}, as in the original run.")
    return find(name)[0]
