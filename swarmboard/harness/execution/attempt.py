"""Running one solver on one problem, measuring its cost and grading its reply, both in training and on test items."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, cast

from swarmboard.harness.contracts import Chosen, Grade, Problem
from swarmboard.harness.errors import ITEM_FAILURES, Overflow, Refused, SystemCrash, blamed_on, say
from swarmboard.harness.execution.grading import graded, status_of
from swarmboard.harness.models.handle import Model, Transport
from swarmboard.harness.models.item_limits import ItemLimits, LastActivity, LimitWatch
from swarmboard.harness.models.meter import Call, Meter, ToolRun, cost_of
from swarmboard.harness.models.recorded import Recorded
from swarmboard.harness.planning.decorator import roles, teams
from swarmboard.harness.planning.jobs import Job
from swarmboard.harness.search import STYLES
from swarmboard.harness.storage.format import JUDGE_ROLE, Choice, Cost, Record, Status
from swarmboard.harness.util.event_loop import together

T = TypeVar("T")
AnySolver = Callable[..., Awaitable[str]]
"""An async function of a problem, a model and possibly the models of further roles, which returns a reply."""
REPEATED_REQUEST = (
    "Warning: {system} made the same request at temperature 0 more than once for item {item}. Such requests all get "
    "the same reply, so the agents that make them count as one opinion. Give them a temperature or different prompts."
)


@dataclass(frozen=True)
class Attempt:
    """The outcome of running one solver on one problem."""

    reply: str
    """The text that the solver returned. It is empty after a crash, a limit, or an uncaught `Overflow` or `Refused`."""
    grade: Grade
    """The task's grade for that reply."""
    status: Status
    """Whether an answer was found, and if not, why."""
    meter: Meter
    """The solver's calls, timing and notes."""
    grading: Meter
    """The judge model's calls, which are no part of the solver's cost."""


@dataclass
class Evaluator:
    """Runs and grades solvers for one run."""

    job: Job
    """The run."""
    transports: Mapping[str, Transport | Recorded]
    """The connection to each role's model. The backbone's is under the empty string."""
    zero_on_error: bool = False
    """Whether an exception in the system scores 0 instead of stopping the run."""
    warned: set[tuple[str, str]] = field(default_factory=set)
    """The system and topic of each warning given so far. Runs share this set, so that none is repeated."""
    last_activity: LastActivity = field(default_factory=LastActivity)
    """When an item of any of the command's runs last ended or used a model."""
    judge: Transport | None = None
    """The connection to the judge model, if the task uses one."""

    async def attempt(
        self, solver: AnySolver, problem: Problem, seed: int, watch: Callable[[Call | ToolRun], None] | None = None
    ) -> Attempt:
        """Run a solver on a problem and grade its reply. `watch` is called with each finished model call."""
        task, system = self.job.task, self.job.system
        meter, reply, crashed = Meter(seed, task.name, problem.id, watch=watch), "", False
        item = f"{task.name} item {problem.id}"
        try:
            with blamed_on(f"{system.name} raised an exception on {item}, seed {seed}"):
                reply = await self._run_to_end(self._solve(solver, problem, meter), meter) or ""
        except SystemCrash as crash:
            if not self.zero_on_error:
                raise
            self._warn_once("crash", f"Warning: {crash}\nItems on which it crashes get the status 'error' and score 0.")
            meter.notes["error"], crashed = type(crash.__cause__).__name__, True
        if not system.repeats and any(call.is_repeat for call in meter.calls):
            self._warn_once("repeat", REPEATED_REQUEST.format(system=system.name, item=problem.id))
        if reason := next((call.completion.text for call in meter.calls if call.completion.finish == "refused"), ""):
            self._warn_once(item, f"Warning: the server refuses a prompt of {system.name} for {item}: {reason}")
        if limit := meter.limit_exceeded:
            meter.notes["limit"], meter.solvers = limit, ()
            self._warn_once(
                f"{item} limit", f"Warning: {system.name} scores 0 on {item}: it passed {self._limits.describe(limit)}."
            )
        grading = Meter(seed, task.name, problem.id, watch=watch)
        judge = Model(self.judge, grading, (JUDGE_ROLE,), JUDGE_ROLE) if self.judge else None
        grade = await graded(task, problem.id, reply, judge, meter.cut_off())
        status = status_of(grade, {call.completion.finish for call in meter.calls})
        return Attempt(reply, grade, "limit" if limit else "error" if crashed else status, meter, grading)

    async def consult(self, work: Callable[..., Awaitable[T]], problem: Problem, meter: Meter) -> T:
        """Run `work(problem, model, **roles)` and return its result without grading it.

        Its exceptions reach the caller, unless a failure of the harness or the machine caused them.
        """
        models = self._role_handles(work, problem, meter)
        result = await self._run_to_end(work(problem, Model(self._connect("", problem, meter), meter), **models), meter)
        if meter.limit_exceeded:
            raise RuntimeError(f"The work on item {problem.id} passed {self._limits.describe(meter.limit_exceeded)}.")
        return cast(T, result)

    async def record(self, attempt: Attempt, problem: Problem, fold: int) -> Record:
        """Make the record of a test item. This also grades the candidates and solvers that the system did not pick."""
        meter, grade = attempt.meter, attempt.grade
        has_oracle = isinstance(attempt.reply, Chosen) and not self.judge  # judging every candidate would cost too much
        return Record(
            item=problem.id,
            seed=meter.seed,
            status=attempt.status,
            answer=grade.answer,
            score=grade.score,
            **meter.cost().model_dump(),
            dropped_fields=sorted({name for call in meter.calls for name in call.completion.dropped_fields}),
            depth=meter.clock.depth,
            seconds=round(meter.clock.seconds, 4),
            compute_seconds=round(meter.clock.compute_seconds, 4),
            truncated_calls=meter.ended_in("length"),
            fold=fold,
            group=problem.group,
            metrics=grade.metrics,
            notes=meter.notes,
            oracle=await self._oracle(attempt, problem) if has_oracle else None,
            choice=await self._choice(attempt, problem) if meter.solvers else None,
            roles=self.cost_by_role(meter),
            reason=grade.reason,
            grading=cost_of(attempt.grading.calls) if self.judge else None,
        )

    def cost_by_role(self, meter: Meter) -> dict[str, Cost]:
        """Return the cost of the calls that went to each of the system's further roles."""
        return {role: cost_of([call for call in meter.calls if call.role == role]) for role in self.job.roles}

    @cached_property
    def _limits(self) -> ItemLimits:
        return ItemLimits(**self.job.manifest.item_limits)

    async def _run_to_end(self, work: Awaitable[T], meter: Meter) -> T | None:
        """Await `work`, and then all that it left running. Return None if the item exceeds a limit.

        If the harness or the machine failed meanwhile, raise that failure, even if `work` caught or wrapped it.
        """
        failures: list[Exception] = []
        outer, result = ITEM_FAILURES.set(failures), None
        try:
            async with LimitWatch(self._limits, meter, self.last_activity):
                try:
                    result = await _uncancelled(work, meter)
                except Exception:
                    if not meter.limit_exceeded:
                        await meter.wait_for_rest()
                        if not failures:
                            raise
                if not meter.limit_exceeded:
                    await meter.wait_for_rest()
            if meter.limit_exceeded:
                meter.cancel_branches()
                await meter.wait_for_rest()
        except BaseException:
            meter.abort()
            raise
        finally:
            ITEM_FAILURES.reset(outer)
        if failures:
            raise failures[0]
        return None if meter.limit_exceeded else result

    def _connect(self, role: str, problem: Problem, meter: Meter) -> Transport:
        """Return the transport through which a role's model is asked about a problem."""
        if not isinstance(transport := self.transports[role], Recorded):
            return transport
        return transport.for_item(meter, {problem.prompt, *(problem.solve_prompt(problem.start(), s) for s in STYLES)})

    def _role_handles(self, solver: Callable[..., object], problem: Problem, meter: Meter) -> dict[str, Any]:
        """Make a `Model` for each role parameter of a solver, and a list of them for each team."""
        has_models = self.job.manifest.uses_model
        if has_models and not self.job.roles:
            return {}  # this skips reading the signature for most systems. A team keeps its default.
        if has_models and (undeclared := set(roles(solver)) - self.transports.keys()):
            raise TypeError(
                f"A solver has the role {min(undeclared)!r}. Add that parameter to the system's own function too."
            )

        def handle(role: str) -> Model:
            played = role if has_models else ""
            return Model(self._connect(played, problem, meter), meter, (role,), played)

        meter.cast = handles = {role: handle(role) for role in dict.fromkeys([*self.job.roles, *roles(solver)])}
        by_team = teams(solver, self.job.roles)
        lists = {name: [handles[member] for member in team] for name, team in by_team.items()}
        members = {member for team in by_team.values() for member in team}
        return {role: handles[role] for role in roles(solver, self.job.roles) if role not in members} | lists

    async def _solve(self, solver: AnySolver, problem: Problem, meter: Meter) -> str:
        others = self._role_handles(solver, problem, meter)
        model = Model(self._connect("", problem, meter), meter)
        try:
            reply = await solver(problem._noting_in(meter.notes), model, **others)
        except (Overflow, Refused):
            return ""
        if not isinstance(reply, str):
            advice = " Is an `await` missing?" if isinstance(reply, Awaitable) else ""
            raise TypeError(f"A system must return text, not {type(reply).__name__}.{advice}")
        return reply

    async def _oracle(self, attempt: Attempt, problem: Problem) -> float:
        """Return the best score among the reply and the candidates that it was chosen from."""
        candidates = getattr(attempt.reply, "candidates", ()) if attempt.grade.score < 1 else ()
        cut_off = attempt.meter.cut_off()
        grades = await asyncio.gather(*(graded(self.job.task, problem.id, each, None, cut_off) for each in candidates))
        return max(grade.score for grade in (attempt.grade, *grades))

    async def _choice(self, attempt: Attempt, problem: Problem) -> Choice:
        """Score every solver that was given to `Model.compare`, running those that the system did not pick."""
        meter = attempt.meter

        async def score(index: int, solver: AnySolver) -> float:
            if index == meter.picked:
                return attempt.grade.score
            other = await self.attempt(solver, problem, meter.seed)
            attempt.grading.calls += other.grading.calls
            return other.grade.score

        return Choice(picked=meter.picked, scores=await together(*(score(*each) for each in enumerate(meter.solvers))))

    def _warn_once(self, topic: str, message: str) -> None:
        if (key := (self.job.system.name, topic)) not in self.warned:
            self.warned.add(key)
            say(message)


async def _uncancelled(work: Awaitable[T], meter: Meter) -> T:
    """Await `work`. A cancellation that the harness did not ask for would end the item silently, so it is a crash."""
    try:
        return await work
    except asyncio.CancelledError as error:
        if meter.limit_exceeded or cast(asyncio.Task[T], asyncio.current_task()).cancelling():
            raise
        raise RuntimeError("The system let a CancelledError escape. Does it await a task that it cancelled?") from error
