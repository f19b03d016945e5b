"""One solver on one problem: solved, metered and graded. Training trials and test items both come through here."""

from dataclasses import dataclass

from swarmboard.harness.contracts import Grade, Problem, Solver, Task
from swarmboard.harness.errors import Overflow, blamed_on
from swarmboard.harness.models.dispatch import Channel
from swarmboard.harness.models.handle import Model
from swarmboard.harness.models.meter import Meter
from swarmboard.harness.runs import Status


@dataclass(frozen=True)
class Attempt:
    reply: str
    grade: Grade
    status: Status
    meter: Meter


async def attempt(solver: Solver, problem: Problem, task: Task, seed: int, channel: Channel, system: str) -> Attempt:
    meter = Meter(seed, task.name, problem.id)
    reply = ""
    try:
        with blamed_on(f"{system} raised an exception on {task.name} item {problem.id}, seed {seed}"):
            try:
                reply = await solver(problem, Model(channel, meter))
            except Overflow:
                pass
            except Exception:
                if not meter.failure:  # else that is the cause, however the system wrapped it
                    raise
            if not meter.failure and not isinstance(reply, str):
                raise TypeError(f"A system must return text, not {type(reply).__name__}.")
        await meter.settle()
    finally:
        meter.abandon()
    if meter.failure:
        raise meter.failure

    grade = await task.grade(problem.id, reply)
    status: Status = "ok"
    if grade.answer is None:
        status = "overflow" if meter.ended_in("overflow") else "truncated" if meter.ended_in("length") else "unparsed"
    return Attempt(str(reply), grade, status, meter)
