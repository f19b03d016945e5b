"""Tasks that are rows of data over a shared grader, as most built-in tasks and all users' files are."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import Field

from swarmboard.harness.contracts import Fold
from swarmboard.harness.errors import BadInput
from swarmboard.harness.models.handle import Model
from swarmboard.tasks.grading.graders import Attempt, Grader, Row
from swarmboard.tasks.own.base import Task
from swarmboard.tasks.splits import stratified

FOLDS = 4
FoldNumber = Annotated[int, Field(ge=0, lt=FOLDS)] | None
TimeLimit = Annotated[float, Field(gt=0, le=3600)]


class RowTask(Task):
    """A task whose constructor calls `load` with its rows and its grader."""

    grader_version = 1

    def load(self, rows: Iterable[Row], grader: Grader) -> None:
        self._rows, self._grader = {row.id: row for row in rows}, grader
        self.problems = {item: grader.problem(row) for item, row in self._rows.items()}
        self.labels = {item: row.label for item, row in self._rows.items()}
        self.splits = {item: row.split for item, row in self._rows.items() if row.split}
        self.uses_judge_model = grader.uses_judge_model

    async def judge(self, item: str, answer: Any, reply: str = "", model: Model | None = None) -> dict[str, Any]:
        return await self._grader.score(Attempt(self.problems[item], answer, reply or answer, self.labels[item], model))

    def worked_reply(self, item: str) -> str | None:
        return self._grader.worked_reply(self._rows[item])

    def environment(self) -> dict[str, str]:
        return self._grader.environment()

    async def faults(self, items: Sequence[str]) -> dict[str, str]:
        """Return by id what is wrong with each of these items whose own label would not score 1."""
        found = await asyncio.gather(*(self._grader.fault(self._rows[item]) for item in items))
        return {item: fault for item, fault in zip(items, found, strict=True) if fault}


class HeldOut(RowTask):
    """A benchmark that has other items beside its test set, to take the train and dev splits from."""

    def divide(self, test: Sequence[str], train: Sequence[str], dev: Sequence[str], full: Sequence[str] = ()) -> None:
        """Set the splits, without the train and dev items whose questions an earlier split has.

        `full` is the whole official test set, if that is more than `test`.
        """
        seen, kept = {self._text(item) for item in test}, []
        for items in (dev, train):
            kept.append([item for item in items if self._text(item) not in seen])
            seen.update(map(self._text, items))
        self._fold, self._full = Fold(train=kept[1], dev=kept[0], test=test), full or test

    def shuffled(self, prefix: str = "") -> list[str]:
        """Return the ids that begin with `prefix`, in the fixed order from which `--limit` takes its items."""
        return stratified(problem for item, problem in self.problems.items() if item.startswith(prefix))

    def folds(self) -> dict[int, Fold]:
        return {0: self._fold}

    def items(self, split: str) -> dict[int, Sequence[str]]:
        return {0: self._full} if split == "full" else super().items(split)

    def _text(self, item: str) -> str:
        """Return a question without its options, so that it is recognised with other ones."""
        return " ".join(self.problems[item].question.partition("\n(A) ")[0].casefold().split())


class CrossValidated(RowTask):
    """A benchmark that is all test set. Each quarter is tested after training on the others, so none is lost."""

    _only_fold: int | None = None

    def folds(self) -> dict[int, Fold]:
        firsts: dict[str, int] = {}  # copies of a question go to the quarter of the first
        rows = [(firsts.setdefault(each.question, row), each) for row, each in enumerate(self.problems.values())]

        def quarters(*numbers: int) -> list[str]:
            return stratified(each for number in numbers for row, each in rows if row % FOLDS == number % FOLDS)

        numbers = range(FOLDS) if self._only_fold is None else [self._only_fold]
        return {n: Fold(quarters(n + 2, n + 3), quarters(n + 1), quarters(n)) for n in numbers}

    def items(self, split: str) -> dict[int, Sequence[str]]:
        if split == "dev":
            raise BadInput(
                f"{self.name} has no --split dev. It uses cross-validation, so every dev problem is a test problem of "
                "another fold. Use --split test."
            )
        return {number: fold.test for number, fold in self.folds().items()}
