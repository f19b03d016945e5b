"""The `@sb.task` decorator, which makes a task from a function that returns questions and answers."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial, wraps
from typing import Any, overload

from swarmboard.harness import options
from swarmboard.harness.contracts import Problem
from swarmboard.harness.errors import BadInput
from swarmboard.harness.search import paragraphs
from swarmboard.tasks.grading.free_text import FORM, Verbatim
from swarmboard.tasks.grading.graders import Attempt, Grader, Row, Scores
from swarmboard.tasks.grading.judge import OpenQuestion
from swarmboard.tasks.own.base import Task, requested, settled
from swarmboard.tasks.own.cells import Table, text_of
from swarmboard.tasks.own.choosing import choose_grader, show_options
from swarmboard.tasks.own.columns import Layout
from swarmboard.tasks.own.formats import ROW, as_raw_rows
from swarmboard.tasks.own.labels import as_structure
from swarmboard.tasks.own.questions import OwnRows
from swarmboard.tasks.own.reading import Reading

Rows = Callable[..., Iterable[Any]]
Scorer = Callable[..., Any]


@overload
def task(
    function: Rows, /, *, name: str = ..., score: Scorer | None = ..., form: str | None = ..., **layout: Any
) -> type[Task]: ...
@overload
def task(
    *, name: str = ..., score: Scorer | None = ..., form: str | None = ..., **layout: Any
) -> Callable[[Rows], type[Task]]: ...
def task(
    function: Rows | None = None,
    /,
    *,
    name: str = "",
    score: Scorer | None = None,
    form: str | None = None,
    **layout: Any,
) -> Any:
    """Turn a function that returns or yields questions and answers into a task for `bench run` and `sb.run`.

    Use it as `@sb.task`, or with arguments as `@sb.task(form="a number")`. Each row is a `(question, answer)` pair, or
    a dictionary with the keys "question" and "answer". It may have any other column that a file of questions may, such
    as "id", "group", "split", "choices" or "tests". Each parameter of the function needs a default, and becomes an
    option for `--set`. Seed any randomness, because other questions start a new run.

    Args:
        function: The function that returns or yields the rows. It cannot be async.
        name: The task's name in commands and on leaderboards. The default is the function's name, in lower case.
        score: A function `score(answer, label)`, plain or async, that returns a number from 0 to 1. `answer` is the
            line that was read from the reply, without markup or a final full stop. `label` is the row's answer as you
            gave it, and may then be a list or a dictionary. It can have further parameters: one called `reply` gets the
            whole reply, one called `question` the question, and one annotated `sb.Model` the judge model that
            `--model grader=NAME` names.
        form: The form that answers should take. The prompt ends with 'State your answer as "Answer:" followed by' and
            then these words. If `score` asks for the whole reply, the default is a prompt of the question alone.
        **layout: The options that `--set` gives a file of questions, such as `label_is="index-from-0"`. With
            `grader=`, name a built-in grader: "text", "number", "math", "choice", "code" or "judge". By default, one is
            chosen from the rows.

    Returns:
        A subclass of `sb.Task`. Without `function`, a decorator that makes one.

    Example:
        >>> @sb.task(form="a number")
        ... def squares(count: int = 20):
        ...     for n in range(count):
        ...         yield f"What is {n} squared?", n * n
        >>> print(squares(count=5).problems["3"].prompt)
        What is 3 squared?
        <BLANKLINE>
        State your answer as "Answer:" followed by a number.

        A scorer can look at the whole reply:

        >>> @sb.task(score=lambda answer, label, reply: len(reply.splitlines()) == label)
        ... def poems():
        ...     return [("Write a poem of two lines.", 2)]
        >>> asyncio.run(poems().grade("0", "The rain comes down\\non the little town.")).score
        1.0
    """
    if function is None:
        return partial(task, name=name, score=score, form=form, **layout)
    _check_use(function, score, layout)
    chosen = _as_layout(layout)
    name = (name or function.__name__).lower()

    @wraps(function)
    def load(self: OwnRows, *arguments: Any, **values: Any) -> None:
        source, rows = f"Task {name}", function(*arguments, **values)
        if not isinstance(rows, Iterable):
            raise BadInput(f"{source} has no rows: it returned {rows!r}. Return or yield rows, each {ROW}.")
        try:
            reading = Reading(Table(source, list(as_raw_rows(source, rows))), chosen)
            self.take(reading, _own_scorer(reading, score, form) if score else choose_grader(reading, form))
        except BadInput as error:
            raise BadInput(_as_arguments(str(error))) from None
        self.how_it_was_read = _as_arguments(self.how_it_was_read)

    members = {"name": name, "__init__": load, "sources": (function, form, score), "__doc__": function.__doc__}
    versioned = {"grader_version": 0} if score else {}  # 0 lets the version follow the scorer's code
    return type(function.__name__, (OwnRows,), members | versioned | {"__module__": __name__})


def _as_layout(given: dict[str, Any]) -> Layout:
    """Check the decorator's options as `--set` would. Text that looks like a list is one answer by default."""
    owner = options.Owner("task", "task", options.declared(lambda layout=Layout(answer_lists=False): None))
    try:
        [values] = options.assign([owner], {key: [value] for key, value in given.items()})["task"]
    except BadInput as error:
        raise BadInput(f"@sb.task: {str(error).removeprefix('--set ')}") from None
    return Layout(**values)


def _as_arguments(advice: str) -> str:
    """Reword advice on a file's options, which a function gets from its decorator and not from `--set`."""

    def argument(flag: re.Match[str]) -> str:
        value = {"none": None, "true": True, "false": False}.get(flag[2], flag[2])
        return f"@sb.task({flag[1]}={value!r})"

    return re.sub(r"--set '?(\w+)=([\w|;-]+)'?", argument, advice)


def _own_scorer(reading: Reading, score: Scorer, form: str | None) -> Grader:
    """Give the rows their labels as they are, which only the scorer has to understand."""
    labels = reading.table.column(column := reading.columns.require("answer"))
    reading.check_filled(column, [text_of(label) != "" for label in labels], "answer")
    reading.update(label=labels)
    first = as_structure(reading.table.column(reading.columns.find("choices"))[0])
    if isinstance(first, list) and not all(str(option) in reading.rows[0].question for option in first):
        show_options(reading)
    return OwnScorer(score, form)


@dataclass(frozen=True)
class OwnScorer(Grader):
    """The grader of a task with `score=`."""

    scorer: Scorer
    form: str | None

    name = "your own score="

    @cached_property
    def wanted(self) -> dict[str, str]:
        """What the scorer asks for besides the answer and the label."""
        return requested(self.scorer, 2)

    @property
    def uses_judge_model(self) -> bool:
        return "model" in self.wanted.values()

    def problem(self, row: Row) -> Problem:
        if "reply" in self.wanted:
            return OpenQuestion(row.id, row.question, row.group, self.form or "")
        return Verbatim(row.id, row.question, row.group, FORM if self.form is None else self.form)

    async def score(self, attempt: Attempt) -> Scores:
        answer = attempt.answer
        if "reply" in self.wanted:  # it is scored even if no line of it is an answer
            answer = Verbatim("", attempt.problem.question).answer(attempt.reply) or answer
        given = {"reply": attempt.reply, "question": attempt.problem.question, "model": attempt.judge}
        further = {name: given[kind] for name, kind in self.wanted.items()}
        return {"score": await settled(self.scorer(answer, attempt.label, **further))}

    def worked_reply(self, row: Row) -> str | None:
        """Return the row's solution, with its label if that may be an answer. Only the scorer knows what it is."""
        label = text_of(row.label) if "reply" not in self.wanted else None
        return paragraphs(row.working, f"Answer: {label}") if label else row.working or None

    async def fault(self, row: Row) -> str | None:
        return None


def _check_use(function: object, score: object, layout: dict[str, Any]) -> None:
    """Raise `BadInput` if the decorator was given something that it cannot make a task from."""
    if not inspect.isfunction(function):
        raise BadInput(
            f"@sb.task decorates a function, not {function!r}. Its arguments are name=, score=, form= and grader=."
        )
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        raise BadInput(f"Task {function.__name__} must be a plain function, not an async one.")
    for each in inspect.signature(function).parameters.values():
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            raise BadInput(f"Task {function.__name__}: give {each.name!r} a default, which --set can then change.")
    if score is not None and "grader" in layout:
        raise BadInput(f"Task {function.__name__} has both score= and grader=. Give one of them.")
    if score is not None and not callable(score):
        raise BadInput(f"Task {function.__name__}: score= must be a function of (answer, label), not {score!r}.")
