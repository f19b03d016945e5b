"""`--set shots=N`: worked examples from the train split, put before the prompt of any text task."""

from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Annotated, Any

from pydantic import Field

from swarmboard.harness.contracts import Fold, Problem, Task
from swarmboard.harness.errors import BadInput, blamed_on
from swarmboard.harness.options import Added
from swarmboard.harness.search import paragraphs
from swarmboard.harness.util.hashing import digest

OPENING, CLOSING = "Here are some solved examples.", "That was the last example. Now solve this one."


def few_shot_options(shots: Annotated[int, Field(ge=0, le=1000), Added] = 0) -> None:
    """Declare the option that every text task has.

    Args:
        shots: The number of worked examples from the train split to put before each prompt.
    """


@dataclass(frozen=True)
class _Example:
    question: str
    text: str


class FewShot:
    """Puts the same examples before a problem for every system and seed.

    They are the first train items of the problem's own fold, beginning with those of its group. An item is never its
    own example, as it would otherwise be in training.

    Args:
        task: The task whose items and worked replies are used.
        folds: The task's splits.
        shots: The number of examples.
    """

    def __init__(self, task: Task, folds: Mapping[int, Fold], shots: int) -> None:
        self._task, self._shots = task, shots
        self._classes = cache(_with_examples)
        groups = dict.fromkeys(problem.group for problem in task.problems.values())
        self._examples: dict[tuple[int, str | None], list[_Example]] = {}
        example_of = cache(self._example_of)
        for number, fold in folds.items():
            for group in groups:
                train = sorted(fold.train, key=lambda item: task.problems[item].group != group)
                self._examples[number, group] = found = _first(shots + 1, map(example_of, train))  # one is a spare
                if len(found) < shots:
                    raise BadInput(f"--set shots={shots}: {self._shortage(len(found), len(train))}")

    @property
    def fingerprint(self) -> str:
        """A hash of all the examples that may be shown."""
        return digest(OPENING, CLOSING, [[each.text for each in found] for found in self._examples.values()])

    def problem(self, item: str, fold: int) -> Problem:
        """Return an item's problem with the examples before its prompt."""
        problem = copy(self._task.problems[item])
        others = (each.text for each in self._examples[fold, problem.group] if each.question != _plain(problem))
        numbered = (f"Example {number}:\n{text}" for number, text in enumerate(islice(others, self._shots), 1))
        object.__setattr__(problem, "__class__", self._classes(type(problem), paragraphs(OPENING, *numbered, CLOSING)))
        return problem

    def _example_of(self, item: str) -> _Example | None:
        problem = self._task.problems[item]
        with blamed_on(f"The task {self._task.name} cannot write an example from item {item}", BadInput):
            reply = self._task.worked_reply(item)
        return _Example(_plain(problem), paragraphs(problem.brief, reply)) if reply else None

    def _shortage(self, usable: int, train: int) -> str:
        if usable or not train:
            return f"{self._task.name} has only {usable} train item(s) to show. {self._task.no_training}"
        return (
            f"the train items of {self._task.name} have no right reply to show. Give a file a column of solutions, "
            "or give a task's class the method worked_reply."
        )


def _plain(problem: Problem) -> str:
    return " ".join(problem.question.casefold().split())


def _first(count: int, examples: Iterable[_Example | None]) -> list[_Example]:
    """Return the first `count` examples whose questions differ."""
    found: dict[str, _Example] = {}
    for example in filter(None, examples):
        found.setdefault(example.question, example)
        if len(found) == count:
            break
    return list(found.values())


def _with_examples(kind: type[Problem], examples: str) -> type[Problem]:
    """Make a subclass whose `prompt` begins with the examples. Every prompt that is made from that has them too."""

    class WithExamples(kind):  # type: ignore[valid-type,misc]
        __slots__ = ()

        @property
        def prompt(self) -> str:
            return paragraphs(examples, vars(self).get("prompt") or super().prompt)

        @property
        def brief(self) -> Any:
            return super().brief.removeprefix(f"{examples}\n\n")

    WithExamples.__name__ = WithExamples.__qualname__ = kind.__name__
    return WithExamples
