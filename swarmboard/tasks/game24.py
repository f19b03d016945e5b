"""Game-of-24 (Yao et al., 2023): make 24 from four numbers, each used once."""

import csv
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import chain, permutations

from swarmboard.harness.contracts import Fold, Task
from swarmboard.harness.search import VERDICT, Check, State, paragraphs
from swarmboard.tasks import upstream
from swarmboard.tasks.grading.answers import QuestionProblem, lines_of, statements
from swarmboard.tasks.grading.arithmetic import expressions, in_ascii, numbers_in, value_of
from swarmboard.tasks.splits import stratified

TARGET = 24
RULES = "Make 24 from the numbers {numbers}. Use each number exactly once, with + - * / and brackets."
FORMAT = """State your answer as "Answer:" followed by the whole expression. Other numbers, 2 3 14 15, would give
Answer: (15 - 3) + (14 - 2) = 24"""
PROPOSE = """The goal is to reach 24 by combining numbers two at a time with + - * /. A move is written as a + b = c.

The numbers left are {numbers}. List up to eight moves that use two of these numbers, one a line, the most \
promising first. Write nothing else."""
REACHABLE = """Can the numbers {numbers} make exactly 24 with + - * /, using each once?
Try a few ways, briefly. End with one word: sure, likely or impossible."""

NUMBER = r"\(?(-?\d{1,9}(?:/[1-9]\d{0,8}|\.\d{1,9})?)\)?"
# A move is followed by its result, which may be in the next cell of a table. It is not the end of a longer expression.
MOVE = re.compile(
    rf"(?<![\d./*+(])(?<![\d)] [-+*/] )(?<![\d)]-){NUMBER} ?([-+*/]) ?{NUMBER}\)? ?(?:&?=|->|\u2192|\u2248|\|)"
)
FRACTION = re.compile(r"\(\((-?\d+)\)/\((\d+)\)\)")
"""Matches a fraction from LaTeX as `in_ascii` writes it."""

Terms = tuple[tuple[Fraction, str], ...]
"""The numbers that are left in a search state, each with the expression that produced it."""


@dataclass(frozen=True)
class Game24Problem(QuestionProblem):
    """One puzzle, whose question is the four numbers.

    A search step is a move such as "13 - 9". Its result is computed here, and the model's own arithmetic is ignored.
    """

    check_target: bool = False
    """Whether `check` also tests that the expression equals 24."""

    form = "the whole expression. For the numbers 2 3 14 15, that would be (15 - 3) + (14 - 2) = 24"
    _request = FORMAT
    lists_steps = True
    step_form = "one move with two of the numbers left, written as a + b = c"

    @property
    def prompt(self) -> str:
        return paragraphs(FORMAT, self.brief)

    @property
    def brief(self) -> str:
        return RULES.format(numbers=self.question)

    def answer(self, reply: str) -> str | None:
        return _expression_in(reply)

    def expandable(self, state: State) -> bool:
        return state.reply is None

    def show(self, state: State) -> str:
        if state.reply:
            return f"An earlier attempt: {self.answer(state.reply)}"
        terms = ", ".join(text if text.isdigit() else f"{text} = {value}" for value, text in self._terms(state))
        return f"Combined so far, with what is left: {terms}" if state.steps else ""

    def propose_prompt(self, state: State, hint: str = "") -> str:
        return paragraphs(hint, PROPOSE.format(numbers=self._left(state)))

    def apply(self, state: State, reply: str) -> list[State]:
        children: dict[Hashable, State] = {}
        for line in lines_of(reply):
            for first, sign, second in MOVE.findall(FRACTION.sub(r"(\1/\2)", in_ascii(line))):
                child = State((*state.steps, f"{first} {sign} {second}"))
                try:
                    terms = self._terms(child)
                except (ValueError, ZeroDivisionError):
                    continue
                child = State(child.steps, f"Answer: {terms[0][1]}") if len(terms) == 1 else child
                children.setdefault(self.key(child), child)
        return list(children.values())

    def value_prompts(self, state: State) -> dict[str, str]:
        if state.reply:
            expression = str(self.answer(state.reply))
            return {expression: f"Does {expression} equal exactly 24? {VERDICT}"}
        left = self._left(state)
        return {f"making 24 from {left}": REACHABLE.format(numbers=left)}

    async def check(self, state: State) -> Check:
        expression = self.answer(state.reply or "")
        if expression is None:
            return Check(0, "There is no whole expression yet.")
        if numbers_in(expression) != numbers_in(self.question):
            return Check(0, f"The expression must use each of {self.question} exactly once.")
        if self.check_target and value_of(expression) != TARGET:
            return Check(0.5, "The expression uses each number once, but does not equal 24.")
        # Say what was not checked. A model that hears only that the check passed assumes that the expression is right.
        result = "and equals 24" if self.check_target else "but whether it equals 24 was not checked"
        return Check(1, f"The expression uses each number once, {result}.")

    def key(self, state: State) -> Hashable:
        return self.answer(state.reply) if state.reply else self._left(state)

    def _left(self, state: State) -> str:
        return " ".join(str(value) for value, _ in self._terms(state))

    def _terms(self, state: State) -> Terms:
        return _terms_after(self.question, state.steps)


# These two functions are cached because a search parses the same few replies and states many times.
@lru_cache(maxsize=4096)
def _expression_in(reply: str) -> str | None:
    """Return the expression that a reply gives as its answer, or None if it has none.

    This is the first expression with four numbers in the last statement of an answer. If no statement has an
    expression, the reply's lines are searched from the last. If no expression has four numbers, the first one found is
    returned.
    """
    for lines in chain(statements(reply), [lines_of(reply)[::-1]]):
        if found := [expression for line in lines for expression in expressions(line)]:
            return next((expression for expression in found if len(numbers_in(expression)) == 4), found[0])
    return None


@lru_cache(maxsize=16384)
def _terms_after(numbers: str, moves: tuple[str, ...]) -> Terms:
    """Return the numbers that are left after these moves, each with the expression that produced it.

    Raise `ValueError` if a move uses a number that is not available, and `ZeroDivisionError` if it divides by zero.
    """
    terms = [(Fraction(number), number) for number in numbers.split()]
    for move in moves:
        first, sign, second = move.split()
        left, right = (terms.pop([value for value, _ in terms].index(Fraction(n)))[1] for n in (first, second))
        text = f"({left} {sign} {right})"
        if (value := value_of(text)) is None:
            raise ZeroDivisionError
        terms.append((value, text))
    return tuple(sorted(terms))


class Game24(Task):
    """Game-of-24: make 24 from four numbers, scored by whether the expression is valid and equals 24."""

    name = "game24"
    version = grader_version = 2

    def __init__(self, check_target: bool = False) -> None:
        """Load the puzzles.

        Args:
            check_target: Whether the check that systems can call also tests that an expression equals 24. This needs
                no label, but in effect it gives every system the grader.
        """
        rows = csv.DictReader(upstream.GAME24.read()["24.csv"].decode().splitlines())
        self.problems = {
            str(index): Game24Problem(str(index), row["Puzzles"], check_target=check_target)
            for index, row in enumerate(rows)
        }
        self.labels = dict.fromkeys(self.problems, TARGET)

    def folds(self) -> dict[int, Fold]:
        # The rows are ordered by difficulty, so train and dev take the rows on both sides of the test rows.
        train, dev = [*range(750, 850), *range(1050, 1150)], [*range(850, 900), *range(1000, 1050)]
        splits = (stratified(self.problems[str(row)] for row in rows) for rows in (train, dev, range(900, 1000)))
        return {0: Fold(*splits)}

    def items(self, split: str) -> dict[int, Sequence[str]]:
        return {0: stratified(self.problems.values())} if split == "full" else super().items(split)

    def worked_reply(self, item: str) -> str | None:
        """Solve the puzzle by trying every move, and show the moves before the expression."""
        numbers = self.problems[item].question

        def solved(moves: tuple[str, ...]) -> str | None:
            terms = _terms_after(numbers, moves)
            if len(terms) == 1:
                return f"Answer: {terms[0][1][1:-1]} = {TARGET}" if terms[0][0] == TARGET else None
            for (first, _), (second, _) in permutations(terms, 2):
                for sign in "+*-/"[: 4 if second else 3]:
                    result = value_of(f"({first}) {sign} ({second})")
                    if result is not None and result >= 0 and (rest := solved((*moves, f"{first} {sign} {second}"))):
                        left, right = (f"({each})" if each.denominator > 1 else each for each in (first, second))
                        return f"{left} {sign} {right} = {result}\n{rest}"
            return None

        return solved(())

    async def judge(self, item: str, answer: str) -> dict[str, float]:
        uses_each_once = numbers_in(answer) == numbers_in(self.problems[item].question)
        return {"score": uses_each_once and value_of(answer) == self.labels[item]}
