"""The one event loop that runs every item, seed and system of a command."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, closing
from functools import partial

from swarmboard.harness import options
from swarmboard.harness.attempt import Attempt, attempt
from swarmboard.harness.contracts import Problem, Solver
from swarmboard.harness.errors import Incomplete, Unanswered, say
from swarmboard.harness.folder import RunFolder, open_folder
from swarmboard.harness.hashing import digest
from swarmboard.harness.loop import to_completion
from swarmboard.harness.models.backbones import Backbone
from swarmboard.harness.models.dispatch import Channel, Dispatcher, Spent
from swarmboard.harness.models.handle import Model
from swarmboard.harness.models.store import Store, cache_file
from swarmboard.harness.models.workbench import Workbench
from swarmboard.harness.plan import Job
from swarmboard.harness.progress import Tally, show_progress
from swarmboard.harness.runs import Record
from swarmboard.harness.training import train_if_missing


class Work:
    """What is left to do of one run."""

    def __init__(self, job: Job, folder: RunFolder, name: str) -> None:
        self.job, self.folder = job, folder
        seeds = job.manifest.scope.seeds
        self.tally = Tally(name, seeds * len(job.items))
        self._done = dict.fromkeys(job.items, 0)  # a bit per seed
        for record in folder.run.records():
            self._done[record.item] |= 1 << record.seed
            self.tally.resume(record.score)
        folds = sorted(set(job.items.values()))
        self.units = [(seed, fold) for seed in range(seeds) for fold in folds if next(self.items(seed, fold), None)]

    def items(self, seed: int, fold: int) -> Iterator[Problem]:
        for item, own_fold in self.job.items.items():
            if own_fold == fold and not self._done[item] >> seed & 1:
                yield self.job.task.problems[item]


class Runner:
    """Runs the work on one backbone."""

    def __init__(self, backbone: Backbone, dispatcher: Dispatcher, workbench: Workbench) -> None:
        self._dispatcher, self._workbench = dispatcher, workbench
        self._model = digest(backbone.identity)
        # Twice the requests in flight, so that the engine stays full while items are graded.
        self.width = 2 * backbone.concurrency
        self._open_items = asyncio.Semaphore(self.width)
        self.unanswered: Unanswered | None = None

    async def run(self, works: Sequence[Work]) -> None:
        try:
            async with asyncio.TaskGroup() as group:
                for work in works:
                    for seed, fold in work.units:
                        group.create_task(self._unit(work, seed, fold, group))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from errors.exceptions[0].__cause__

    async def _unit(self, work: Work, seed: int, fold: int, group: asyncio.TaskGroup) -> None:
        job, trained = work.job, []
        if job.system.fit:
            try:
                trial = partial(self._trial, work)
                trained.append(await train_if_missing(job, seed, fold, work.folder, self._workbench, trial, work.tally))
            except Unanswered as error:
                self.unanswered = error
                return
        arguments = options.arguments(job.system.solve, job.manifest.options)

        async def solver(problem: Problem, model: Model) -> str:
            return await job.system.solve(problem, model, *trained, **arguments)

        for problem in work.items(seed, fold):
            await self._open_items.acquire()  # items are admitted lazily, so memory does not grow with the data
            group.create_task(self._item(work, solver, problem, seed, fold))

    async def _trial(self, work: Work, solver: Solver, problem: Problem, seed: int) -> Attempt:
        async with self._open_items:
            return await self._attempt(work, solver, problem, seed)

    async def _item(self, work: Work, solver: Solver, problem: Problem, seed: int, fold: int) -> None:
        try:
            result = await self._attempt(work, solver, problem, seed)
        except Unanswered as error:
            self.unanswered = error
        else:
            work.folder.add(_record(result, problem, fold), result.meter, result.reply)
            work.tally.solved(result.grade.score)
        finally:
            self._open_items.release()

    async def _attempt(self, work: Work, solver: Solver, problem: Problem, seed: int) -> Attempt:
        job = work.job
        channel = Channel(self._model, job.backbone.decoding, self._dispatcher, work.folder.tape, self._workbench)
        began = time.monotonic()
        result = await attempt(solver, problem, job.task, seed, channel, job.system.name)
        work.tally.attempt_seconds.append(time.monotonic() - began)
        return result


def execute(jobs: Sequence[Job], *, use_cache: bool, spent: Spent) -> None:
    """Backbones take turns, because a machine seldom holds two."""
    try:
        with ExitStack() as stack:
            # Without the cache, a temporary one still lets this command send equal requests once.
            cache = stack.enter_context(closing(Store(cache_file() if use_cache else None)))
            by_backbone = defaultdict(list)
            for job in jobs:
                work = Work(job, stack.enter_context(open_folder(job.folder, job.manifest)), _name(job, jobs))
                if work.units:
                    by_backbone[job.backbone.name].append(work)
            failures = [_run_backbone(works, cache, spent) for works in by_backbone.values()]
    except OSError as error:
        raise Incomplete(f"{error}.") from error
    for failure in filter(None, failures):
        raise Incomplete(f"Some items are left to do. {failure}")


def _run_backbone(works: Sequence[Work], cache: Store, spent: Spent) -> Unanswered | None:
    backbone = works[0].job.backbone
    chosen = {f"{role} {work.job.manifest.options[role]}" for work in works for role in work.job.manifest.tuned_models}
    say(f"{backbone.name}: {', '.join([backbone.engine, *sorted(chosen)])}, {len(works)} run(s) to do.")
    backbone.download()  # outside the loop, where Ctrl-C can stop it
    return to_completion(_serve(backbone, works, cache, spent))


async def _serve(backbone: Backbone, works: Sequence[Work], cache: Store, spent: Spent) -> Unanswered | None:
    async with AsyncExitStack() as stack:
        workbench = stack.enter_context(closing(Workbench()))
        dispatcher = Dispatcher(backbone.open(workbench), cache, backbone.concurrency, spent)
        stack.push_async_callback(dispatcher.close)
        runner = Runner(backbone, dispatcher, workbench)
        await stack.enter_async_context(show_progress([work.tally for work in works], spent, runner.width))
        await runner.run(works)
    return runner.unanswered


def _name(job: Job, jobs: Sequence[Job]) -> str:
    """With the options that tell it from the rest of a sweep."""
    manifest = job.manifest
    peers = [other.manifest.changed for other in jobs if (other.system, other.task.name) == (job.system, job.task.name)]
    swept = [f"{name}={value}" for name, value in manifest.changed.items() if any(p.get(name) != value for p in peers)]
    return " ".join([manifest.task, manifest.system, *swept])


def _record(result: Attempt, problem: Problem, fold: int) -> Record:
    meter = result.meter
    return Record(
        item=problem.id,
        seed=meter.seed,
        status=result.status,
        answer=result.grade.answer,
        score=result.grade.score,
        calls=len(meter.calls),
        depth=meter.clock.depth,
        prompt_tokens=meter.prompt_tokens,
        completion_tokens=meter.completion_tokens,
        seconds=round(meter.clock.seconds, 4),
        truncated_calls=meter.ended_in("length"),
        fold=fold,
        group=problem.group,
        metrics=result.grade.metrics,
        notes=meter.notes,
    )
