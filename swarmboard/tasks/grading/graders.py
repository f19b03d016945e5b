"""The graders that built-in tasks and users' files share. Each makes problems from rows, and scores answers to them.

This file has those for short answers and multiple choice. `code.py` and `judge.py` have the others.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from swarmboard.harness.contracts import Problem
from swarmboard.harness.models.handle import Model
from swarmboard.harness.search import paragraphs
from swarmboard.tasks.grading.choices import ChoiceProblem
from swarmboard.tasks.grading.equality import agree, canonical, without_formatting
from swarmboard.tasks.grading.free_text import FORM, NumberQuestion, Question, stated, unstated
from swarmboard.tasks.grading.maths import verifier
from swarmboard.tasks.grading.maths.comparison import equivalent
from swarmboard.tasks.grading.maths.question import PROSE, MathQuestion
from swarmboard.tasks.grading.numbers import AMBIGUOUS, BY_DECIMAL_MARK, number_in

Scores = dict[str, Any]
"""The "score" from 0 to 1, and optionally the "reason" for a failure."""


@dataclass(frozen=True)
class Row:
    """One item of a task, with its label."""

    id: str
    question: str
    """The question as the model is to see it, with any options listed."""
    label: Any
    """What the grader compares an answer with. For a short answer, it is one text, or a list of which any is right."""
    group: str | None = None
    split: str | None = None
    working: str = ""
    """A worked solution or a reference program, if the data has one. It is shown only in few-shot examples."""
    options: Mapping[str, str] = field(default_factory=dict)
    """The wording of each option of a multiple-choice question, by its letter."""
    entry_point: str = ""
    """The name of the function that a program must define."""


@dataclass(frozen=True)
class Attempt:
    """All that a grader may look at to score one reply."""

    problem: Any
    """The problem, which the same grader has made."""
    answer: Any
    """What the problem has read from the reply."""
    reply: str
    label: Any
    judge: Model | None


class Grader(ABC):
    """One way to grade, which `--set grader=` knows by its `name`."""

    name: ClassVar[str]
    version: ClassVar[int] = 1
    """Raise it when a reply could get another score, and raise the `grader_version` of the tasks that use it."""

    @property
    def uses_judge_model(self) -> bool:
        return False

    @abstractmethod
    def problem(self, row: Row) -> Problem:
        """Return the row as a system sees it."""

    @abstractmethod
    async def score(self, attempt: Attempt) -> Scores:
        """Score one reply."""

    @property
    def settings(self) -> list[Any]:
        """All that decides the scores, for the identity of a run."""
        return [self.name, self.version]

    def environment(self) -> dict[str, str]:
        """Return facts about how this machine grades."""
        return {}

    def worked_reply(self, row: Row) -> str | None:
        """Return a right reply, with the row's working."""
        return paragraphs(row.working, f"Answer: {accepted(row.label)[0]}")

    async def fault(self, row: Row) -> str | None:
        """Say why a row's own label, given as a reply, would not score 1. Return None if it would."""
        problem = self.problem(row)
        for label in accepted(row.label):
            if (answer := problem.answer(reply := f"Answer: {label}")) is None:
                return f"the {self.name} grader can read no answer from its label {label[:60]!r}."
            if not (await self.score(Attempt(problem, answer, reply, row.label, None)))["score"]:
                return f"its label {label[:60]!r}, given as a reply, is read as {str(answer)[:60]!r} and scores 0."
        return None


def accepted(label: Any) -> list[str]:
    """List the answers that a label accepts."""
    return list(map(str, label)) if isinstance(label, list) else [str(label)]


@dataclass(frozen=True)
class TextGrader(Grader):
    """An answer is right if it matches the label regardless of case, markup and the format of numbers."""

    form: str = FORM
    """The form that the prompt asks for."""
    decimal_comma: bool = False
    """Whether the label 1,234 is a decimal, and 1.234 a whole number."""

    name = "text"
    kind: ClassVar[type[Question]] = Question

    @property
    def settings(self) -> list[Any]:
        return [*super().settings, self.decimal_comma]

    def problem(self, row: Row) -> Problem:
        return self.kind(row.id, row.question, row.group, self.form)

    async def score(self, attempt: Attempt) -> Scores:
        labels, undecided = accepted(attempt.label), False
        if self.decimal_comma and without_formatting(stated(attempt.reply) or unstated(attempt.reply) or "") in labels:
            return {"score": 1}
        for label in (reading for each in labels for reading in self._readings(each)):
            if verdict := await self.matches(attempt.answer, label, attempt.problem.question):
                return {"score": 1}
            undecided |= verdict is None
        return {"score": 0, "reason": f"The comparison took over {verifier.SECONDS} seconds." if undecided else None}

    async def matches(self, answer: str, label: str, question: str) -> bool | None:
        """Return whether an answer is the same as one label, or None if that takes too long to decide."""
        return answer == label or agree(answer, canonical(label), question)

    def _readings(self, label: str) -> list[str]:
        """Return a label as it is, and with a decimal point if it may have a decimal comma."""
        if not BY_DECIMAL_MARK[","].fullmatch(label):
            return [label]
        with_point = re.sub(r"[.\s]", "", label).replace(",", ".")
        if AMBIGUOUS.fullmatch(label):
            return [with_point if self.decimal_comma else label]
        return [label, with_point]


class NumberGrader(TextGrader):
    """An answer is right if the number that it gives, alone or in a sentence, equals the label."""

    name = "number"
    kind = NumberQuestion

    async def matches(self, answer: str, label: str, question: str) -> bool | None:
        return answer == number_in(label, question)


class MathGrader(TextGrader):
    """An answer is right if `math-verify` finds it equal to the label, or if it is the same text."""

    name = "math"
    kind = MathQuestion

    async def score(self, attempt: Attempt) -> Scores:
        in_words = [label for label in accepted(attempt.label) if PROSE.search(label) and "\\" not in label]
        if in_words and Question.answer(attempt.problem, attempt.reply) in list(map(canonical, in_words)):
            return {"score": 1}  # such as "World War 2", which is no formula
        return await super().score(attempt)

    async def matches(self, answer: str, label: str, question: str) -> bool | None:
        return await equivalent(answer, label, question)

    def _readings(self, label: str) -> list[str]:
        return super()._readings(label) if self.decimal_comma else [label]  # here 1,2 is a list of two solutions

    def environment(self) -> dict[str, str]:
        return {"math-verify": verifier.library_version()}

    def worked_reply(self, row: Row) -> str | None:
        return paragraphs(row.working, f"Answer: ${accepted(row.label)[0].strip('$')}$")


@dataclass(frozen=True)
class ChoiceGrader(Grader):
    """An answer is right if it picks the option whose letter is the label."""

    kind: type[ChoiceProblem] = ChoiceProblem
    form: str | None = None
    """The form that the prompt asks for, in place of the letter of one option."""

    name = "choice"

    def problem(self, row: Row) -> Problem:
        return self.kind(row.id, row.question, row.group, row.options, self.form or ChoiceProblem.form)

    async def score(self, attempt: Attempt) -> Scores:
        return {"score": attempt.answer in accepted(attempt.label)}
