"""BIG-Bench Hard (Suzgun et al., 2022): 27 reasoning subtasks, zero-shot."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from swarmboard.harness.contracts import Fold, Problem, Task
from swarmboard.tasks import upstream
from swarmboard.tasks.answers import ChoiceProblem, lines_of, normalise, statements
from swarmboard.tasks.splits import stratified

TEST_ITEMS, DEV_ITEMS, TRAIN_ITEMS = 40, 8, 10
OPTION = re.compile(r"^\(([A-Z])\) (.*)$", re.MULTILINE)
LISTED_WORD = re.compile(r"\n(?:\d+[.)]|[-*]) (\S+)(?= *$)", re.MULTILINE)


@dataclass(frozen=True)
class Form:
    """The shape of a subtask's free-form answers."""

    description: str
    pattern: str

    def read(self, text: str) -> str | None:
        """The answer with which `text` begins."""
        match = re.match(self.pattern, normalise(text).replace("\u2212", "-"))
        return match[0] if match else None


class Number(Form):
    def read(self, text: str) -> str | None:
        found = super().read(text.rpartition("= ")[2])
        return re.sub(r",|\.0+$", "", found) if found else None


class Brackets(Form):
    def read(self, text: str) -> str | None:
        return " ".join((super().read(text) or "").replace(" ", "")) or None


class Words(Form):
    def read(self, text: str) -> str | None:
        return " ".join(re.findall(r"[^\s,\"\[\]]+", super().read(text) or "")) or None


def _either(first: str, second: str) -> Form:
    return Form(f"{first} or {second}", rf"({first}|{second})\b(?! or\b| ?/)".lower())


YES_OR_NO = _either("Yes", "No")
NUMBER = Number("a number in digits", r"-?\d[\d,]*(\.\d+)?")
FORMS = {
    "boolean_expressions": _either("True", "False"),
    "causal_judgement": YES_OR_NO,
    "dyck_languages": Brackets("only the missing closing brackets", r"[ ()\[\]{}<>]+"),
    "formal_fallacies": _either("valid", "invalid"),
    "multistep_arithmetic_two": NUMBER,
    "navigate": YES_OR_NO,
    "object_counting": NUMBER,
    "sports_understanding": YES_OR_NO,
    "web_of_lies": YES_OR_NO,
    "word_sorting": Words("the sorted words on one line", r"[^:]+$"),
}


class FreeFormProblem(Problem):
    @property
    def form(self) -> Form:
        return FORMS[str(self.group)]

    @property
    def prompt(self) -> str:
        return f'{self.question}\n\nState your answer as "Answer:" followed by {self.form.description}.'

    def answer(self, reply: str) -> str | None:
        """The last one stated, else a last line that is nothing but an answer, else a reply that opens "Yes, ..."."""
        reply = LISTED_WORD.sub(r" \1", reply) if isinstance(self.form, Words) else reply
        if stated := next(filter(None, map(self.form.read, statements(reply))), None):
            return stated
        lines = lines_of(reply) or [""]
        for text in (lines[-1], re.split(r"[,.] ", lines[0])[0] if type(self.form) is Form else ""):
            if re.fullmatch(self.form.pattern, normalise(text)):
                return self.form.read(text)
        return None


class Bbh(Task):
    """Hard reasoning in 27 subtasks; normalised exact match."""

    name = "bbh"

    def __init__(self) -> None:
        self.problems, self.labels = {}, {}
        for file, content in upstream.BBH.read().items():
            subtask = file.removesuffix(".json")
            for row, example in enumerate(json.loads(content)["examples"]):
                item, question = f"{subtask}/{row}", example["input"]
                self.labels[item] = example["target"]
                if subtask in FORMS:
                    self.problems[item] = FreeFormProblem(item, question, subtask)
                else:
                    self.problems[item] = ChoiceProblem(item, question, subtask, dict(OPTION.findall(question)))

    def folds(self) -> dict[int, Fold]:
        train: list[Problem] = []
        dev: list[Problem] = []
        test: list[Problem] = []
        for subtask in {problem.group for problem in self.problems.values()}:
            shuffled = stratified(problem for problem in self.problems.values() if problem.group == subtask)
            # Some questions occur twice; one copy keeps the splits apart.
            distinct = list({self.problems[item].question: self.problems[item] for item in shuffled}.values())
            test += distinct[:TEST_ITEMS]
            dev += distinct[TEST_ITEMS:][:DEV_ITEMS]
            train += distinct[TEST_ITEMS + DEV_ITEMS :][:TRAIN_ITEMS]
        return {0: Fold(stratified(train), stratified(dev), stratified(test))}

    def items(self, split: str) -> dict[int, Sequence[str]]:
        return {0: stratified(self.problems.values())} if split == "full" else super().items(split)

    async def judge(self, item: str, answer: str) -> dict[str, float]:
        return {"score": answer == self.problems[item].answer(f"Answer: {self.labels[item]}")}
