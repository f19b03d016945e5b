"""Running the items, seeds and systems of a command concurrently, in one event loop for each backbone."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, closing
from copy import deepcopy
from dataclasses import dataclass, field, is_dataclass
from functools import partial
from itertools import count
from typing import Protocol

from swarmboard.harness import options
from swarmboard.harness.cluster import CLUSTER
from swarmboard.harness.config.settings import Settings
from swarmboard.harness.contracts import Problem
from swarmboard.harness.engines.own_thread import OnOwnThread
from swarmboard.harness.engines.provider import Backbone
from swarmboard.harness.errors import BadInput, Incomplete, Outage, Rejected, SystemCrash, Unanswered, say
from swarmboard.harness.execution.attempt import AnySolver, Attempt, Evaluator
from swarmboard.harness.execution.progress import RunProgress, show_progress
from swarmboard.harness.execution.recorder import RunFolder, open_folder
from swarmboard.harness.execution.stalls import warn_of_blocking_systems
from swarmboard.harness.execution.stopping import Referee
from swarmboard.harness.execution.training import IN_NO_HURRY, train_if_missing
from swarmboard.harness.models.cache import ReplyCache, cache_file
from swarmboard.harness.models.dispatch import Dispatcher, LiveTransport
from swarmboard.harness.models.item_limits import LastActivity
from swarmboard.harness.models.limits import RequestLimiter, Spent
from swarmboard.harness.models.meter import Call, ToolRun
from swarmboard.harness.models.tape import Tape, TapeIndex
from swarmboard.harness.models.workbench import Workbench
from swarmboard.harness.planning.decorator import unfilled
from swarmboard.harness.planning.identity.fingerprint import is_built_in, own_changes_ignored
from swarmboard.harness.planning.identity.lineage import why_new
from swarmboard.harness.planning.jobs import Job
from swarmboard.harness.planning.pairings import Pairing
from swarmboard.harness.sandbox.levels import REQUIRED
from swarmboard.harness.storage.format import MANIFEST, TAPES, Record, differing
from swarmboard.harness.storage.locking import Busy
from swarmboard.harness.util.event_loop import on_this_thread, to_completion
from swarmboard.harness.util.files import allow_open_files
from swarmboard.harness.util.hashing import digest
from swarmboard.harness.util.slots import TURN

RETRY_SECONDS = 1
"""Seconds between two tries to open the run folders that other commands are working on."""


class Watcher(Protocol):
    """An observer that is told of each call and result on a test item, as `--item` needs."""

    def called(self, call: Call | ToolRun) -> None:
        """Receive a finished model call or run of a tool."""

    def finished(self, attempt: Attempt, record: Record) -> None:
        """Receive the system's attempt and the item's record."""


@dataclass(frozen=True)
class Command:
    """The state that all runs of one command share."""

    settings: Settings
    """The command's flags and suite."""
    spent: Spent
    """The requests and tokens sent so far."""
    watcher: Watcher | None = None
    """The observer of test items, if there is one."""
    warned: set[tuple[str, str]] = field(default_factory=set)
    """The system and topic of each warning given so far."""
    last_activity: LastActivity = field(default_factory=LastActivity)
    """When any of the command's items last ended or used a model."""
    left: list[Incomplete] = field(default_factory=list)
    """The failures that left items unfinished. They do not stop other backbones or later suites."""
    pairings: Sequence[Pairing] = ()
    """The comparisons that `--until-decided` is to decide."""

    def raise_if_left(self) -> None:
        """Raise `Incomplete` if items are unfinished, or `BadInput` if trying again would not help."""
        if not self.left:
            return
        if isinstance(failure := self.left[0], Rejected) and not self.spent.any_reply:
            raise BadInput(str(failure))
        raise Incomplete(f"Some items are left to do. {failure}")


class PendingRun:
    """An open run, and the items that it has yet to solve.

    Args:
        job: What to run.
        folder: The run's folder, whose records say which items are done.
        name: The run's label in the progress display.
    """

    evaluator: Evaluator
    """Runs and grades its items. It is set once the engines are open."""
    training_evaluator: Evaluator
    """Runs and grades the trials of its training, whose replies go on a tape of their own."""
    tape: Tape
    """The run's tape. It is opened only if some run needs its replies."""
    training_tape: Tape
    """The tape of its training, which is opened together with `tape`."""

    def __init__(self, job: Job, folder: RunFolder, name: str) -> None:
        self.job, self.folder = job, folder
        self.progress = RunProgress(name, len(job.seeds) * len(job.items))
        self._done = dict.fromkeys(job.items, 0)  # a bit per seed
        for record in folder.run.records():
            self._done[record.item] |= 1 << record.seed
            self.progress.add_score(record.score)
        folds = sorted(set(job.items.values()))
        self.seed_folds = [(seed, fold) for seed in job.seeds for fold in folds if next(self.items(seed, fold), None)]
        """The pairs of seed and fold that have unfinished items."""

    def items(self, seed: int, fold: int) -> Iterator[Problem]:
        """Yield the unfinished problems of one seed and fold."""
        for item, own_fold in self.job.items.items():
            if own_fold == fold and not self._done[item] >> seed & 1:
                yield self.job.problem(item, fold)


class Runner:
    """Trains, solves and records all pending runs on one backbone, concurrently."""

    def __init__(
        self, concurrency: int, workbench: Workbench, limiter: RequestLimiter, watcher: Watcher | None, referee: Referee
    ) -> None:
        self._workbench, self._limiter, self._watcher, self._referee = workbench, limiter, watcher, referee
        # Open twice as many items as there are request slots, so that the engine stays busy during grading.
        self._most_open = 2 * concurrency
        self._open_items = asyncio.Semaphore(self._most_open)
        # The requests of the oldest item go first, so that its next prompt finds the last in a server's prefix cache.
        self._turns = count()
        self._trainings: dict[tuple[str, int, int], asyncio.Lock] = defaultdict(asyncio.Lock)
        self.unanswered: Unanswered | None = None
        """The latest request failure that left an item or training unfinished."""

    async def run(self, runs: Sequence[PendingRun]) -> None:
        """Finish these runs. Any failure other than `Unanswered` cancels the rest and is raised."""
        ahead = self._most_open // sum(len(run.job.seeds) for run in runs)
        try:
            async with asyncio.TaskGroup() as group:
                for run in runs:
                    for seed, fold in run.seed_folds:
                        group.create_task(self._run_fold(run, seed, fold, ahead, group))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from errors.exceptions[0].__cause__
        for progress in sorted((run.progress for run in runs if not self.unanswered), key=lambda each: each.items_done):
            if progress.items_done < progress.items and not progress.is_decided:
                left = f"{progress.items - progress.items_done} item(s) of {progress.name} ended without a result"
                raise SystemCrash(f"{left}, because its system or task cancelled the work or raised CancelledError.")

    async def _run_fold(self, run: PendingRun, seed: int, fold: int, ahead: int, group: asyncio.TaskGroup) -> None:
        """Train for one seed and fold if the system learns, then start a task for each item that is still needed."""
        job = run.job
        arguments = options.bound(job.system.solve, job.options)
        mutable = [name for name, value in arguments.items() if isinstance(value, list | dict) or is_dataclass(value)]
        if job.system.fit:
            try:
                trial = partial(self._run_trial, run)
                async with self._trainings[job.training_of(job.manifest), seed, fold]:  # equal trainings run only once
                    trained = await train_if_missing(
                        run.training_evaluator,
                        seed,
                        fold,
                        run.folder,
                        self._workbench,
                        trial,
                        self._limiter,
                        run.progress,
                    )
            except Unanswered as error:
                self.unanswered = error
                self._referee.give_up(job)
                return
            except asyncio.CancelledError:  # if `fit` let it escape, the runs that wait for this one must end too
                self._referee.give_up(job)
                raise
            arguments[unfilled(job.system.solve)[0]] = trained
        for problem in run.items(seed, fold):
            if not await self._referee.admits(job, problem.id, ahead):
                return
            own = {name: deepcopy(arguments[name]) for name in mutable}
            solver = partial(job.system.solve, **arguments | own)  # each item gets its own mutable options
            await self._open_items.acquire()  # items are admitted lazily, so memory does not grow with the data
            group.create_task(self._run_item(run, solver, problem, seed, fold))

    async def _run_trial(self, run: PendingRun, solver: AnySolver, problem: Problem, seed: int) -> Attempt:
        async with self._open_items:
            TURN.set(next(self._turns) + self._most_open * IN_NO_HURRY.get())
            with run.progress.working_on(problem.id, seed):
                attempt = await run.training_evaluator.attempt(solver, problem, seed)
            run.progress.attempt_done(attempt.meter)
            return attempt

    async def _run_item(self, run: PendingRun, solver: AnySolver, problem: Problem, seed: int, fold: int) -> None:
        """Solve and record one test item, then release the slot that `_run_fold` acquired for it."""
        watcher, record = self._watcher, None
        TURN.set(next(self._turns))
        try:
            with run.progress.working_on(problem.id, seed):
                attempt = await run.evaluator.attempt(solver, problem, seed, watcher.called if watcher else None)
                record = await run.evaluator.record(attempt, problem, fold)
        except Unanswered as error:
            self.unanswered = error
        else:
            run.folder.add(record, attempt.meter, attempt.reply, run.evaluator.job.task.labels[problem.id])
            run.progress.attempt_done(attempt.meter)
            run.progress.item_done(record.score)
            self._referee.add(run.job, record)
            if watcher:
                watcher.finished(attempt, record)
        finally:
            if record is None:
                self._referee.give_up(run.job)
            self._open_items.release()


def execute(jobs: Sequence[Job], command: Command) -> None:
    """Carry out these jobs, resuming any that have been started before.

    Backbones take turns, because a machine seldom has memory for two. Failures that leave only some items unfinished
    are added to `command.left` instead of being raised. A job that another command is working on, such as a baseline
    that both name, comes last. It is waited for with no lock held, so two commands never wait for each other.
    """
    allow_open_files()
    for job in jobs:
        if job.earlier and not command.watcher and not (job.folder / MANIFEST).exists():
            say(why_new(job.manifest, job.earlier[0]))
    if busy := _execute_free(jobs, command):
        say(f"Another command is working on {', '.join(str(job.folder) for job in busy)}. Waiting for it to finish.")
    while busy:
        time.sleep(RETRY_SECONDS)
        busy = _execute_free(busy, command)


def _execute_free(jobs: Sequence[Job], command: Command) -> list[Job]:
    """Carry out the jobs whose folders no other command is working on, and return the others."""
    runs, busy = [], []
    try:
        with ExitStack() as stack:
            stack.enter_context(own_changes_ignored(each for job in jobs for each in (job.system, type(job.task))))
            keep = not (command.settings.no_cache or any(job.manifest.is_scripted for job in jobs))
            cache = stack.enter_context(closing(ReplyCache(cache_file()))) if keep else None
            index = stack.enter_context(closing(TapeIndex()))
            for job in jobs:
                try:
                    folder = stack.enter_context(open_folder(job.folder, job.manifest))
                except Busy:
                    busy.append(job)
                else:
                    runs.append(PendingRun(job, folder, _name(job, jobs, command.pairings)))
            if busy and command.pairings:  # compared runs go on in step, so all of them wait
                return list(jobs)
            referee = Referee(command.pairings, {run.job.folder: run.progress for run in runs})
            pending = [run for run in runs if run.seed_folds and not run.progress.is_decided]
            for run in runs:
                # The cache may be off or deleted, so a finished run's tape must offer the replies that it shares.
                if any(run.job.backbone.name == other.job.backbone.name for other in pending):
                    run.tape = run.folder.open_tape(index)
                    run.training_tape = run.folder.open_training_tape(index, run.tape)
            _borrow_tapes([run.job for run in pending], index)
            for turn in _turns(pending, command.pairings):
                command.left.extend(filter(None, [_run_turn(turn, cache, command, referee)]))
            for run in runs:
                run.folder.add_decisions(referee.decisions(run.job))
    except OSError as error:
        raise Incomplete(f"{error}.") from error
    return busy


def _turns(runs: Sequence[PendingRun], pairings: Sequence[Pairing]) -> list[list[PendingRun]]:
    """Group the runs by their backbone. If a comparison is between backbones, all have a single turn."""
    turns, as_one = defaultdict(list), any(pairing.spans_backbones for pairing in pairings)
    for run in runs:
        turns[None if as_one else run.job.backbone.name].append(run)
    return list(turns.values())


def _borrow_tapes(jobs: Sequence[Job], index: TapeIndex) -> None:
    """Make the replies of these jobs' earlier runs available, before anything is sent."""
    for folder in dict.fromkeys(run.folder for job in jobs for run in job.earlier):
        try:
            for name in TAPES:
                index.borrow(folder / name)
        except BadInput as damage:
            say(f"Warning: not all replies of an earlier run can be reused. {damage}")


def _run_turn(
    runs: Sequence[PendingRun], cache: ReplyCache | None, command: Command, referee: Referee
) -> Incomplete | None:
    """Finish the runs of one turn. Return the failure that left items unfinished, if there was one."""
    jobs = [run.job for run in runs]
    chosen = {f"{name} {job.options[name]}" for job in jobs for name in job.manifest.tuned_models}
    chosen |= {f"{role} {model.name}" for job in jobs for role, model in job.roles.items()}
    chosen |= {f"judge {job.judge.name}" for job in jobs if job.judge}
    backbones = (job.backbone for job in jobs)
    about = dict.fromkeys(f"{m.name}: {m.engine}" if m.open or m.pool else "No model" for m in backbones)
    say(f"{', '.join([*about, *sorted(chosen)])}, {len(runs)} run(s) to do.")
    needed = [*(job.judge for job in jobs), *(model for job in jobs for model in (job.backbone, *job.roles.values()))]
    models = {digest(model.identity): model for model in needed if model}
    for model in () if CLUSTER.get() else models.values():
        model.download()  # outside the loop, where Ctrl-C can stop it
    work = _run_on_engines(models, runs, cache, command, referee)
    return (on_this_thread if command.watcher else to_completion)(work)


async def _run_on_engines(
    models: dict[str, Backbone],
    runs: Sequence[PendingRun],
    cache: ReplyCache | None,
    command: Command,
    referee: Referee,
) -> Incomplete | None:
    """Open the engines of these models, connect the runs to them, and run everything with a progress display."""
    backbones, settings = [run.job.backbone for run in runs], command.settings
    concurrency = min(each.concurrency for each in [each for each in backbones if each.open] or backbones)
    REQUIRED.set(settings.require_sandbox)
    on_cluster = cluster.compute if (cluster := CLUSTER.get()) else None
    async with AsyncExitStack() as stack:
        workbench = stack.enter_context(closing(Workbench()))
        limiter = RequestLimiter(concurrency, command.spent, settings.max_total_tokens)
        # A user's code may block this loop, and so delay the replies. A second loop is safe from that, but slower.
        may_block = not cluster and not all(is_built_in(run.job.system) for run in runs)
        engines = {key: m.open(workbench) for key, m in models.items() if m.open}
        dispatchers = {}
        for key, engine in engines.items():
            model, aliases = models[key], list(map(digest, models[key].aliases))
            sender = OnOwnThread(engine) if model.on_server and may_block else engine
            dispatchers[key] = Dispatcher(key, sender, model.decoding, cache, limiter, aliases, model.on_server)
        for dispatcher in dispatchers.values():
            stack.push_async_callback(dispatcher.aclose)

        def connect(model: Backbone, tape: Tape) -> LiveTransport:
            return LiveTransport(model.decoding, dispatchers.get(digest(model.identity)), tape, workbench, on_cluster)

        def evaluator(job: Job, tape: Tape) -> Evaluator:
            transports = job.with_pools({role: connect(model, tape) for role, model in job.models.items()})
            judge = connect(job.judge, tape) if job.judge else None
            return Evaluator(job, transports, settings.on_error == "zero", command.warned, command.last_activity, judge)

        for run in runs:
            run.evaluator, run.training_evaluator = evaluator(run.job, run.tape), evaluator(run.job, run.training_tape)
        runner = Runner(concurrency, workbench, limiter, command.watcher, referee)
        progress = [run.progress for run in runs]
        spent = command.spent if dispatchers else None
        await stack.enter_async_context(show_progress(progress, spent, engines.values(), live=not command.watcher))
        if not command.watcher:  # a debugger blocks the loop too
            stack.enter_context(warn_of_blocking_systems(run.job.system for run in runs))
        try:
            await runner.run(runs)
        except Outage as outage:
            return outage
    return runner.unanswered


def _name(job: Job, jobs: Sequence[Job], pairings: Sequence[Pairing]) -> str:
    """Label a run with its task, its system, and the options in which it differs from the rest of its sweep."""
    manifest = job.manifest
    peers = [
        other.manifest.changed
        for other in jobs
        if (other.system.name, other.task.name) == (job.system.name, job.task.name)
    ]
    swept = [f"{name}={value}" for name, value in differing(manifest.changed, peers).items()]
    model = [f"on {job.backbone.name}"] * any(pairing.spans_backbones for pairing in pairings)
    return " ".join([manifest.task, manifest.system, *swept, *model])
