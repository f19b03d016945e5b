"""Running a system's `fit` for one seed and fold, and saving and loading what it has learned."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import BaseModel, TypeAdapter

from swarmboard.harness import options
from swarmboard.harness.cluster import CLUSTER
from swarmboard.harness.contracts import Fold, NamedSolver, Problem, Solver, System, Trained, Trial
from swarmboard.harness.errors import BadInput, blamed_on, say
from swarmboard.harness.execution.attempt import Attempt, Evaluator
from swarmboard.harness.execution.progress import RunProgress, Stage
from swarmboard.harness.execution.recorder import RunFolder
from swarmboard.harness.models.limits import RequestLimiter
from swarmboard.harness.models.meter import Meter, cost_of
from swarmboard.harness.models.recorded import Recorded
from swarmboard.harness.models.requests import Completion
from swarmboard.harness.models.workbench import Counted, Workbench, Workshop, counted
from swarmboard.harness.planning.decorator import teams
from swarmboard.harness.storage.format import TRAINING_TAPE, Cost, TrainingRecord
from swarmboard.harness.util.event_loop import together
from swarmboard.harness.util.hashing import checksum, digest

T = TypeVar("T")
RunTrial = Callable[[Solver, Problem, int], Awaitable[Attempt]]
"""A function that runs and grades a solver on a problem with a seed."""
IN_NO_HURRY: ContextVar[bool] = ContextVar("in_no_hurry", default=False)
"""Whether the running task has waited for `Training.idle`, so that its trials give way to others."""
PAID_AGAIN = (
    "Warning: {} has no weights for seed {}, which is therefore trained again. It has no tape of its training either, "
    "so the model is asked again for any replies that are neither on its main tape nor in the cache."
)


class _Outcome(BaseModel):
    """A trial with all that it has cost."""

    trial: Trial
    cost: Cost
    roles: dict[str, Cost]
    grading: Cost
    was_cut_short: bool = False
    """Whether a limit or a crash ended it. Such an outcome is not saved, since the next command may do better."""


class _NotToSave(Exception):
    """Raised with an outcome that was cut short, so that the caller gets it and the tape does not save it."""


@dataclass
class MeteredTraining:
    """The object that `fit` receives. It adds up the cost of training and reports its progress.

    It implements `contracts.Training`, which documents the public attributes and methods.
    """

    train: Sequence[Problem]
    dev: Sequence[Problem]
    seed: int
    weights: Path
    workbench: Workbench
    _fold: Fold
    """The ids of the items in each split."""
    _evaluator: Evaluator
    _attempt: RunTrial
    _limiter: RequestLimiter
    _progress: RunProgress
    _stage: Stage
    cost: Cost = field(default_factory=Cost)
    """The attributed cost of the training so far."""
    roles: dict[str, Cost] = field(default_factory=dict)
    """The part of `cost` that went to each further role."""
    grading: Cost = field(default_factory=Cost)
    """The cost of the judge model's calls, which is no part of `cost`."""
    _loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    """The event loop. Progress is updated only on its thread, whichever thread reports it."""

    @property
    def team_sizes(self) -> Mapping[str, int]:
        job = self._evaluator.job
        return {name: len(members) for name, members in teams(job.system.solve, job.roles).items()}

    @cached_property
    def labels(self) -> Mapping[str, Any]:
        return {item: deepcopy(self._evaluator.job.task.labels[item]) for item in self._fold.train}

    @cached_property
    def worked_replies(self) -> Mapping[str, str]:
        return {item: reply for item in self._fold.train if (reply := self._evaluator.job.task.worked_reply(item))}

    @cached_property
    def _allowed(self) -> set[str]:
        return {*self._fold.train, *self._fold.dev}

    async def trials(self, attempts: Iterable[tuple[Solver, Problem]]) -> list[Trial]:
        attempts = list(attempts)
        if foreign := [problem.id for _, problem in attempts if problem.id not in self._allowed]:
            raise ValueError(f"Item {foreign[0]} is not in the train or dev split.")
        return await together(*(self._trial(solver, problem) for solver, problem in attempts))

    async def idle(self) -> None:
        IN_NO_HURRY.set(True)
        await self._limiter.idle()

    async def consult(self, work: Callable[..., Awaitable[T]], problem: Problem) -> T:
        task = self._evaluator.job.task
        # Compare the question too, since a problem that the system made itself may have the id of a test item.
        if problem.id in self._fold.test and problem.question == task.problems[problem.id].question:
            raise ValueError(f"Item {problem.id} is in the test split.")
        meter = Meter(self.seed, task.name, problem.id)
        try:
            return await self._evaluator.consult(work, problem, meter)
        finally:
            self._charge(meter.cost(), self._evaluator.cost_by_role(meter))

    async def offload(self, job: Callable[[Workshop], T | Counted[T]], *, beside_engine: bool = False) -> T:
        if cluster := CLUSTER.get():
            done = await cluster.train(job, self, beside_engine=beside_engine)
        else:
            done = await self.workbench.run(partial(job, self))
        result: Counted[T] = counted(done)
        self.cost += Cost(local_tokens=result.tokens)
        return result.value

    async def _trial(self, solver: Solver, problem: Problem) -> Trial:
        outcome = await (
            self._recall(solver, problem) if isinstance(solver, NamedSolver) else self._try(solver, problem)
        )
        self._charge(outcome.cost, outcome.roles)
        self.grading += outcome.grading
        self._progress.trial_done(self._stage, outcome.trial.score)
        return outcome.trial

    async def _try(self, solver: Solver, problem: Problem) -> _Outcome:
        attempt = await self._attempt(solver, problem, self.seed)
        meter, grading = attempt.meter, cost_of(attempt.grading.calls)
        trial = Trial(attempt.grade.score, meter.tokens, str(attempt.reply))
        costs = {"cost": meter.cost(), "roles": self._evaluator.cost_by_role(meter), "grading": grading}
        return _Outcome.model_validate({"trial": trial, "was_cut_short": attempt.status in ("limit", "error"), **costs})

    async def _recall(self, solver: NamedSolver, problem: Problem) -> _Outcome:
        """Return the outcome of a trial from the tape, after running it if it is not there."""
        transport = self._evaluator.transports[""]
        if self._evaluator.job.manifest.recorded_models or isinstance(transport, Recorded):
            return await self._try(solver.solve, problem)  # recorded replies belong to their authors, and are not taped

        async def run() -> Completion:
            if (outcome := await self._try(solver.solve, problem)).was_cut_short:
                raise _NotToSave(outcome)
            return Completion(json.dumps(outcome.model_dump(exclude_defaults=True)))

        key = digest("trial", self.weights.name, solver.name, problem.id)  # the folder is named by the seed and fold
        try:
            return _Outcome.model_validate(json.loads((await transport.taped(key, run, "a trial")).text))
        except _NotToSave as unsaved:
            return cast(_Outcome, unsaved.args[0])

    def _charge(self, cost: Cost, roles: Mapping[str, Cost]) -> None:
        self.cost += cost
        for role, part in roles.items():
            self.roles[role] = self.roles.get(role, Cost()) + part

    def report(self, stage: str, *, trials: int = 0, rounds: int = 0, steps: int = 0) -> None:
        self._loop.call_soon_threadsafe(self._stage.update, stage, trials, rounds, steps)

    def step_done(self, seconds: float) -> None:
        self._loop.call_soon_threadsafe(self._progress.step_done, self._stage, seconds)


def artifact_schema(system: System) -> TypeAdapter[Any]:
    """Return the adapter that saves and loads the result of a system's `fit`, going by its return annotation."""
    assert system.fit is not None
    annotation = inspect.signature(system.fit, eval_str=True).return_annotation
    with blamed_on(f"What {system.name}'s fit returns cannot be saved as JSON", BadInput):
        return TypeAdapter(Any if annotation is inspect.Signature.empty else annotation)


async def train_if_missing(
    evaluator: Evaluator,
    seed: int,
    fold: int,
    folder: RunFolder,
    workbench: Workbench,
    attempt: RunTrial,
    limiter: RequestLimiter,
    progress: RunProgress,
) -> Trained[Any]:
    """Return the system's training for one seed and fold. Run `fit` only if no saved training can be used.

    An interrupted `fit` starts over. The tape answers the requests that it had made, so none is sent again. It also
    has the outcomes of the trials of a `NamedSolver`, which are then not even run.
    """
    job = evaluator.job
    fit = job.system.fit
    assert fit is not None
    schema = artifact_schema(job.system)
    weights = folder.run.weights(seed, fold)
    record = folder.usable_training(seed, fold) or folder.adopt_training(seed, fold, job.training_of)
    if record is None:
        earlier = folder.run.training(seed, fold)
        if earlier and earlier.cost.calls and not (folder.run.folder / TRAINING_TAPE).exists():
            say(PAID_AGAIN.format(folder.run.folder, seed))
        split, notes = job.folds[fold], dict[str, Any]()
        train, dev = ([job.problem(item, fold)._noting_in(notes) for item in ids] for ids in (split.train, split.dev))
        progress.training[weights.name] = stage = Stage()
        training = MeteredTraining(
            train, dev, seed, weights, workbench, split, evaluator, attempt, limiter, progress, stage
        )
        weights.mkdir(exist_ok=True)
        with blamed_on(f"{job.system.name} raised an exception while training on {job.task.name}, seed {seed}"):
            artifact = schema.dump_python(await fit(training, **options.bound(fit, deepcopy(job.options))), mode="json")
            schema.validate_python(artifact)  # fail now if it could not be read back
        files = sorted(file.name for file in weights.iterdir())
        record = TrainingRecord(
            seed=seed,
            fold=fold,
            cost=training.cost,
            roles=training.roles if job.roles else None,
            grading=training.grading if job.judge else None,
            weights=files,
            checksum=checksum(weights, files),
            artifact=artifact,
            notes=notes,
        )
        folder.add_training(record)
        del progress.training[weights.name]
    return Trained(schema.validate_python(record.artifact), weights)
