"""BIG-Bench Hard (Suzgun et al., 2022): 27 reasoning subtasks, prompted zero-shot."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial

from swarmboard.harness.contracts import Fold, Problem, Task
from swarmboard.tasks import upstream
from swarmboard.tasks.grading.choices import ChoiceProblem
from swarmboard.tasks.grading.short_answers import Brackets, Either, Number, Words
from swarmboard.tasks.splits import stratified

TEST_ITEMS, DEV_ITEMS, TRAIN_ITEMS = 40, 8, 10
"""The size of each split, per subtask."""
OPTION = re.compile(r"^\(([A-Z])\) (.*)$", re.MULTILINE)
FREE_FORMS: dict[str, Callable[[str, str, str], Problem]] = {
    "boolean_expressions": partial(Either, words=("True", "False")),
    "causal_judgement": Either,
    "dyck_languages": Brackets,
    "formal_fallacies": partial(Either, words=("valid", "invalid")),
    "multistep_arithmetic_two": Number,
    "navigate": Either,
    "object_counting": Number,
    "sports_understanding": Either,
    "web_of_lies": Either,
    "word_sorting": Words,
}
"""The problem class of each subtask that is not multiple choice."""


class Bbh(Task):
    """BIG-Bench Hard: 27 reasoning subtasks, scored by exact match after normalisation."""

    name = "bbh"
    version = grader_version = 2

    def __init__(self) -> None:
        self.problems, self.labels = {}, {}
        for file, content in upstream.BBH.read().items():
            subtask = file.removesuffix(".json")
            for row, example in enumerate(json.loads(content)["examples"]):
                item, question = f"{subtask}/{row}", example["input"]
                self.labels[item] = example["target"]
                if subtask in FREE_FORMS:
                    self.problems[item] = FREE_FORMS[subtask](item, question, subtask)
                else:
                    self.problems[item] = ChoiceProblem(item, question, subtask, dict(OPTION.findall(question)))

    def folds(self) -> dict[int, Fold]:
        train: list[Problem] = []
        dev: list[Problem] = []
        test: list[Problem] = []
        for subtask in {problem.group for problem in self.problems.values()}:
            shuffled = stratified(problem for problem in self.problems.values() if problem.group == subtask)
            # Some questions occur twice. Only one copy is kept, so that no question is in two splits.
            distinct = list({self.problems[item].question: self.problems[item] for item in shuffled}.values())
            test += distinct[:TEST_ITEMS]
            dev += distinct[TEST_ITEMS:][:DEV_ITEMS]
            train += distinct[TEST_ITEMS + DEV_ITEMS :][:TRAIN_ITEMS]
        return {0: Fold(stratified(train), stratified(dev), stratified(test))}

    def items(self, split: str) -> dict[int, Sequence[str]]:
        return {0: stratified(self.problems.values())} if split == "full" else super().items(split)

    def worked_reply(self, item: str) -> str | None:
        return reply if self.problems[item].answer(reply := f"Answer: {self.labels[item]}") else None

    async def judge(self, item: str, answer: str) -> dict[str, float]:
        return {"score": answer == self.problems[item].answer(f"Answer: {self.labels[item]}")}
