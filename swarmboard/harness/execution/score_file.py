"""`bench score`, which grades a file of replies that another tool produced."""

import asyncio
import math
from collections.abc import Sequence
from contextlib import AsyncExitStack, closing
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from swarmboard.harness.config.settings import Settings
from swarmboard.harness.contracts import Task
from swarmboard.harness.engines.resolve import resolve
from swarmboard.harness.errors import BadInput, errors_prefixed_with, say
from swarmboard.harness.execution.grading import graded, status_of
from swarmboard.harness.models.cache import ReplyCache, cache_file
from swarmboard.harness.models.dispatch import Dispatcher, LiveTransport
from swarmboard.harness.models.handle import Model, Transport
from swarmboard.harness.models.limits import RequestLimiter, Spent
from swarmboard.harness.models.meter import Meter
from swarmboard.harness.models.reasoning import split_reasoning
from swarmboard.harness.models.tape import Tape, TapeIndex
from swarmboard.harness.models.workbench import Workbench
from swarmboard.harness.planning.selection import judge_of
from swarmboard.harness.storage.format import JUDGE_ROLE, TAPE
from swarmboard.harness.util.event_loop import together
from swarmboard.harness.util.files import read_text
from swarmboard.harness.util.hashing import digest
from swarmboard.harness.util.jsonl import read_json_lines
from swarmboard.harness.util.names import existing

REPLIES_LIMIT_MB = 512
AT_ONCE = 64
"""The number of replies that are graded concurrently."""


def score_file(task: Task, path: Path, settings: Settings) -> list[dict[str, Any]]:
    """Grade every reply in a file, and return the verdicts in the file's order. The settings name any judge model."""
    replies = read_replies(path, task)
    if not (name := judge_of(task, settings)):
        return asyncio.run(score_replies(task, replies))
    [judge], spent = resolve([name], settings, ()), Spent()
    judge.download()

    async def judged() -> list[dict[str, Any]]:
        assert judge.open
        async with AsyncExitStack() as stack:
            workbench = stack.enter_context(closing(Workbench()))
            cache = stack.enter_context(closing(ReplyCache(cache_file())))
            scratch, index = stack.enter_context(TemporaryDirectory()), stack.enter_context(closing(TapeIndex()))
            tape = stack.enter_context(closing(Tape(Path(scratch, TAPE), index)))
            limiter, engine = RequestLimiter(judge.concurrency, spent, None), judge.open(workbench)
            dispatcher = Dispatcher(digest(judge.identity), engine, judge.decoding, cache, limiter, (), judge.on_server)
            stack.push_async_callback(dispatcher.aclose)
            return await score_replies(task, replies, LiveTransport(judge.decoding, dispatcher, tape, workbench))

    verdicts = asyncio.run(judged())
    say(f"The judge spent {spent.describe_tokens()} in {spent.calls:,} calls.")
    return verdicts


def tally(task: Task, verdicts: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Summarise verdicts as one table row: the numbers of replies and of unparsed ones, and each figure's mean."""
    figures = {name: [each[name] for each in verdicts if name in each] for name in ("score", *task.metrics)}
    return {
        "task": task.name,
        "replies": len(verdicts),
        "unparsed": sum(verdict["status"] == "unparsed" for verdict in verdicts),
        **{name: f"{fmean(values):.4f}" for name, values in figures.items() if values},
    }


def read_replies(path: Path, task: Task) -> list[tuple[str, str]]:
    """Read (item id, reply) pairs from a JSON lines file whose objects have the keys "item" and "output".

    The whole file is checked here, so that a mistake in it is reported before anything is graded.
    """
    replies = []
    for line, entry in read_json_lines(str(path), read_text(existing(path), REPLIES_LIMIT_MB), ("item", "output")):
        place = f"{path}, {line}"
        with errors_prefixed_with(place):
            item, output = task.find(entry["item"]), entry["output"]
        if isinstance(output, list | dict):
            raise BadInput(f"{place}: 'output' must be text. Give each reply a line of its own.")
        is_missing = output is None or (isinstance(output, float) and math.isnan(output))  # NaN comes from pandas
        replies.append((item, "" if is_missing else str(output)))
    if not replies:
        raise BadInput(f"{path} holds no replies.")
    return replies


async def score_replies(
    task: Task, replies: Sequence[tuple[str, str]], judge: Transport | None = None
) -> list[dict[str, Any]]:
    """Grade (item id, reply) pairs, ignoring any reasoning (`<think>`) part of a reply.

    Each verdict holds the item, its status, the answer that was read, the score, the task's other metrics, and the
    reason for a failure where the grader gives one.
    """

    async def score(item: str, output: str) -> dict[str, Any]:
        model = Model(judge, Meter(0, task.name, item), (JUDGE_ROLE,), JUDGE_ROLE) if judge else None
        grade = await graded(task, item, split_reasoning(output)[1], model)
        verdict = {"item": item, "status": status_of(grade, ()), "answer": grade.answer, "score": grade.score}
        return verdict | grade.metrics | ({"reason": grade.reason} if grade.reason else {})

    verdicts = []
    for start in range(0, len(replies), AT_ONCE):
        verdicts += await together(*(score(*reply) for reply in replies[start : start + AT_ONCE]))
    return verdicts
