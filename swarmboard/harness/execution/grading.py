"""Asking a task for its grade of a reply, with a judge model if it needs one."""

from collections.abc import Collection

from swarmboard.harness.contracts import Grade, Task
from swarmboard.harness.errors import Overflow, Refused, Unanswered, blamed_on
from swarmboard.harness.models.handle import Model
from swarmboard.harness.models.reply import Reply
from swarmboard.harness.storage.format import Status

STATUS_AFTER: dict[str, Status] = {"refused": "refused", "overflow": "overflow", "length": "truncated"}
"""The status of an item without an answer, by how one of its calls ended. The first that applies counts."""


async def graded(task: Task, item: str, reply: str, judge: Model | None = None, cut_off: Collection[str] = ()) -> Grade:
    """Grade a reply. An exception in the task's code is reported as a crash of that task.

    Args:
        task: The task that grades.
        item: The item's id.
        reply: The text that the system returned.
        judge: The judge model, for a task that uses one.
        cut_off: The texts of the item's calls that reached the output limit.
    """
    if reply.strip() in map(str.strip, cut_off):  # a vote or a program passes the text on without `Reply.truncated`
        reply = Reply(reply)
        reply.truncated = True
    with blamed_on(f"The task {task.name} raised an exception in grading item {item}"):
        if not judge:
            return await task.grade(item, reply)
        try:
            return await task.grade(item, reply, judge)
        except (Overflow, Refused) as error:  # the system's answer is not to blame, so this is no score of 0
            raise Unanswered(
                f"The judge could not grade item {item} of {task.name}: {str(error).rstrip('.')}. "
                "Name another judge with --model grader=NAME."
            ) from error


def status_of(grade: Grade, endings: Collection[str]) -> Status:
    """Return an item's status, given its grade and the finish reasons of its calls."""
    if grade.answer is not None:
        return "ok"
    return next((status for finish, status in STATUS_AFTER.items() if finish in endings), "unparsed")
