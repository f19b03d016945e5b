"""`sb.Task`, the base class of users' own tasks. It supplies splits and a grader, and checks the user's data."""

import inspect
import re
from abc import ABCMeta
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from numbers import Real
from typing import Any

from swarmboard.harness import contracts
from swarmboard.harness.contracts import Fold, Grade, Problem
from swarmboard.harness.errors import BadInput
from swarmboard.harness.models.handle import Model
from swarmboard.harness.storage.format import LARGEST
from swarmboard.harness.util.hashing import is_plain
from swarmboard.tasks.grading.equality import agree, canonical
from swarmboard.tasks.grading.free_text import Question
from swarmboard.tasks.own.splits import hash_fold
from swarmboard.tasks.splits import stratified

LONGEST_REASON = 500


class _CheckedWhenMade(ABCMeta):
    """Checks a task's data after its constructor has run, so that a subclass need not call `super().__init__()`."""

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        task = super().__call__(*arguments, **options)
        _check_data(task)
        return task

    @property
    def __signature__(cls) -> inspect.Signature:
        """Return the constructor's signature, from which options are read. `__call__` would otherwise hide it."""
        return inspect.signature(inspect.getattr_static(cls, "__init__"), eval_str=True)


class Task(contracts.Task, metaclass=_CheckedWhenMade):
    """The base class for a task of your own that needs its own prompts, grader or metrics.

    For plain questions and answers, a CSV file or `@sb.task` is simpler.

    A subclass's constructor sets `self.problems` and `self.labels`. Each of its parameters needs a default, and becomes
    an option for `--set`. The task's name is the class's name in lower case, unless the class sets `name`. Override
    `judge` to change how answers are scored, and `folds` to change how items are split.

    Attributes:
        problems: A dictionary from each item's id, which is a string, to an `sb.Question` or another `sb.Problem`.
        labels: A dictionary from each item's id to its correct answer. No system ever sees these.
        splits: A dictionary from an item's id to "train", "dev" or "test". Items that it leaves out are split by hash.
        metrics: The names of the figures that `judge` returns besides "score".
        version: Raise it to start the task's runs again instead of resuming them. A change to your code or data does
            that by itself, so you need it only for a change that swarmboard cannot see, such as that of a library.
        sources: Files (as `Path`), functions or values that shape the prompts or grades although the code does not
            refer to them. A change to one of them starts new runs.
        grader_version: Leaderboards never rank the scores of two graders together. By default, any change to what the
            task's code does makes another grader. To decide that yourself, set this to 1, and raise it whenever a reply
            could get another score.

    Example:
        >>> class Squares(sb.Task):
        ...     def __init__(self, count: int = 20):
        ...         self.problems = {str(n): sb.Question(str(n), f"What is {n} squared?") for n in range(count)}
        ...         self.labels = {str(n): n * n for n in range(count)}
        >>> task = Squares(count=5)
        >>> task.name, len(task.problems)
        ('squares', 5)
        >>> asyncio.run(task.grade("3", "Three times three is nine. Answer: 9")).score
        1.0
    """

    splits: Mapping[str, str] = {}
    """The split of each item that is not to be split by hash: "train", "dev" or "test", by item id."""
    grader_version = 0
    """The value 0 means that the grader's version is derived from the task's code."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.name = vars(cls).get("name", cls.__name__.lower())
        if "judge" in vars(cls) and ("model" in requested(cls.judge, 3).values()) != cls.uses_judge_model:
            cls.uses_judge_model = not cls.uses_judge_model

    def folds(self) -> dict[int, Fold]:
        """Return the train, dev and test splits as a single fold, numbered 0.

        An item that `splits` does not place goes by a hash of its question: about 50% to test, 30% to train and 20% to
        dev. Override this to use other splits, or several folds.

        Example:
            >>> @sb.task
            ... def doubles():
            ...     return [(f"What is twice {n}?", 2 * n) for n in range(100)]
            >>> fold = doubles().folds()[0]
            >>> len(fold.test), len(fold.train), len(fold.dev)
            (49, 31, 20)
        """
        return {0: hash_fold(self.problems.values(), self.splits)}

    def items(self, split: str) -> dict[int, Sequence[str]]:
        """Return the ids of the items to report on, by fold number.

        Args:
            split: "test", "dev", or "full" for every item of the task.

        Example:
            >>> @sb.task
            ... def doubles():
            ...     return [(f"What is twice {n}?", 2 * n) for n in range(3)]
            >>> sorted(doubles().items("full")[0])
            ['0', '1', '2']
        """
        return {0: stratified(self.problems.values())} if split == "full" else super().items(split)

    async def judge(self, item: str, answer: Any) -> dict[str, Any]:
        """Score an answer: 1 if it matches the item's label, and otherwise 0.

        The answer to an `sb.Question` matches regardless of case, markup and the format of numbers. Any other answer is
        compared with `==`. Override this, with a plain or an async method, to grade in another way.

        Your method can have further parameters. One called `reply` gets the whole reply, and one called `question` the
        question. One annotated `sb.Model` gets the judge model that `--model grader=NAME` names, whose calls are cached
        and recorded, and are not charged to the system.

        Args:
            item: The item's id.
            answer: What the problem's `answer` method read from the reply. It is never None.

        Returns:
            A dictionary with the "score", from 0 to 1, and a number for each name in `metrics`. It may also have the
            "reason" for a failure, which is saved in the item's record.

        Example:
            >>> class Estimates(sb.Task):
            ...     metrics = ("error",)
            ...
            ...     def __init__(self):
            ...         self.problems = {"year": sb.Question("year", "How many days are in a common year?")}
            ...         self.labels = {"year": 365}
            ...
            ...     def judge(self, item, answer):
            ...         guess = int(answer) if answer.isdecimal() else 0
            ...         error = abs(guess - self.labels[item])
            ...         return {"score": error <= 10, "error": error}
            >>> asyncio.run(Estimates().grade("year", "Answer: 360"))
            Grade(answer='360', score=1.0, metrics={'error': 5.0})
        """
        label = self.labels[item]
        if isinstance(self.problems[item], Question) and isinstance(answer, str):
            return {"score": answer == label or agree(answer, canonical(str(label)), self.problems[item].question)}
        return {"score": answer == label}

    def worked_reply(self, item: str) -> str | None:
        """Return a right reply to a train item, for `--set shots=N` to show as an example, or None if there is none.

        By default it is the label after "Answer:", or the label alone, if the problem can read it back from that.

        Args:
            item: The item's id.

        Example:
            >>> @sb.task
            ... def capitals():
            ...     return [("What is the capital of Peru?", "Lima")]
            >>> capitals().worked_reply("0")
            'Answer: Lima'
        """
        problem, label = self.problems[item], self.labels[item]
        if isinstance(problem, Question):
            return f"Answer: {label}" if isinstance(label, str | Real) else None
        return next((reply for reply in (str(label), f"Answer: {label}") if problem.answer(reply) == label), None)

    async def grade(self, item: str, reply: str, model: Model | None = None) -> Grade:
        """Read the answer from a reply and score it with `judge`. A reply without an answer gets 0 for every figure.

        Args:
            item: The item's id.
            reply: The text that the system returned.
            model: The judge model, if `judge` asks for one.

        Returns:
            An object with the `answer` that was read, its `score` and the task's other `metrics`.

        Raises:
            BadInput: `judge` left out a figure, or returned one that is out of range.

        Example:
            >>> @sb.task
            ... def capitals():
            ...     return [{"id": "peru", "question": "What is the capital of Peru?", "answer": "Lima"}]
            >>> asyncio.run(capitals().grade("peru", "The answer is **Lima**."))
            Grade(answer='lima', score=1.0, metrics={})
        """
        answer = self.problems[item].answer(reply)
        if answer is None:
            return Grade(None, 0.0, dict.fromkeys(self.metrics, 0.0))
        given = {"reply": reply, "question": self.problems[item].question, "model": model}
        further = {name: given[kind] for name, kind in _requested_by(type(self)).items()}
        scores = await settled(self.judge(item, answer, **further))
        place = f"Task {self.name}, item {item}"
        if not isinstance(scores, Mapping) or not {"score", *self.metrics} <= scores.keys():
            raise BadInput(f"{place}: judge must return a dict with {['score', *self.metrics]}, not {scores!r}.")
        score = scores["score"].item() if hasattr(scores["score"], "item") else scores["score"]  # NumPy's bool
        if not isinstance(score, Real) or not 0 <= float(score) <= 1:
            raise BadInput(f"{place}: the score must be a number from 0 to 1, not {score!r}.")
        metrics = {name: float(scores[name]) for name in self.metrics}
        reason = None if "reason" in metrics else scores.get("reason")
        for name, value in metrics.items():
            if not abs(value) <= LARGEST:
                raise BadInput(f"{place}: the metric {name!r} must be a number within {LARGEST:.0e} of 0, not {value}.")
        return Grade(answer, float(score), metrics, str(reason)[:LONGEST_REASON] if reason else None)


# Marking the class as abstract keeps it from being taken for a task in a file that imports it. Real abstract members
# would not do: subclasses set these two only on their instances, and so would stay abstract.
Task.__abstractmethods__ = frozenset({"problems", "labels"})


@lru_cache(maxsize=256)
def _requested_by(task: type[Task]) -> dict[str, str]:
    return requested(task.judge, 3)


def requested(scorer: Callable[..., Any], usual: int) -> dict[str, str]:
    """Find what a scorer asks for after its `usual` number of parameters: "reply", "question" or "model", by name."""
    found = {}
    with suppress(TypeError, ValueError):  # some built-in functions have no signature
        for name, parameter in list(inspect.signature(scorer).parameters.items())[usual:]:
            is_needed = parameter.default is parameter.empty
            if re.search(r"\bModel\b", str(parameter.annotation)) or (
                is_needed and name in ("judge", "grader", "model")
            ):
                found[name] = "model"
            elif name in ("reply", "question") and (is_needed or not parameter.default):
                found[name] = name
    return found


async def settled(result: Any) -> Any:
    """Return the result of a call to a user's function, awaiting it if the function was async."""
    return await result if inspect.isawaitable(result) else result


def _check_data(task: Task) -> None:
    """Raise `BadInput` at the first mistake in the problems, labels or splits that a task's constructor set."""
    for name in ("problems", "labels"):
        if not isinstance(getattr(task, name, None), Mapping):
            raise BadInput(f"Task {task.name} must set self.{name} to a dict whose keys are the items' ids.")
    if not task.problems:
        raise BadInput(f"Task {task.name} has no problems.")
    for item, problem in task.problems.items():
        if fault := _fault(task, item, problem):
            raise BadInput(f"Task {task.name}, item {item!r}: {fault}.")


def _fault(task: Task, item: Any, problem: object) -> str | None:
    """Describe what is wrong with one item, or return None if nothing is."""
    label = task.labels.get(item)
    if not isinstance(item, str):
        return f"ids must be strings, so write {str(item)!r}"
    if re.search("[\ud800-\udfff]", item):
        return "its id holds a broken Unicode character (a lone surrogate), which cannot be saved. Remove that"
    if not isinstance(problem, Problem):
        return f"a problem must be an sb.Question or another sb.Problem, not a {type(problem).__name__}"
    if problem.id != item:
        return f"its problem has the id {problem.id!r}"
    if item not in task.labels:
        return "its label is missing"
    if not is_plain(label) and " at 0x" in repr(label):
        return "its label prints differently in each process, so no run could resume. Use text, numbers, lists or dicts"
    if task.splits.get(item, "test") not in ("train", "dev", "test"):
        return f"the split {task.splits[item]!r} is not train, dev or test"
    return None
