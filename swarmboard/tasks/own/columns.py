"""Finding the columns of a user's file by their usual names, or by the names that the user gives."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from swarmboard.harness.errors import BadInput, hint, nearest
from swarmboard.harness.options import Added

AUTO = "auto"
Column = Annotated[str | None, Added]
GraderName = Literal["auto", "text", "number", "math", "choice", "code", "judge"]
LabelKind = Literal["auto", "letter", "text", "index-from-0", "index-from-1"]

USUAL_NAMES = {
    "question": (
        "question",
        "problem prompt input query questions question_text question_stem",
        "instruction text sentence ctx goal",
    ),
    "answer": (
        "answer",
        "target label answers targets gold gold_answer ground_truth expected_answer correct_answer correct "
        "correct_option answer_key final_answer reference_answer",
        "answer_index answer_idx correct_index correct_idx label_index cop",
        "reference references expected output response completion",
        "solution",
    ),
    "context": ("context passage paragraph body story article narrative premise", "instruction"),
    "choices": ("choices options answer_choices endings candidates alternatives",),
    "tests": ("test", "tests", "test_list test_code test_cases unit_tests assertions"),
    "entry_point": ("entry_point function_name",),
    "setup": ("test_imports test_setup_code",),
    "rubric": ("rubric rubrics criteria",),
    "solution": ("solution", "canonical_solution reference_solution", "rationale", "explanation"),
    "id": ("id",),
    "group": ("group",),
    "split": ("split",),
}
"""The names that each kind of column may have. Names in one string are equally likely, and earlier strings win."""


@dataclass(frozen=True)
class Layout:
    """The options of a task that is made from a file."""

    grader: Annotated[GraderName, Added] = "auto"
    """How replies are graded. "auto" chooses from the columns and labels, and "judge" needs --model grader=NAME."""
    question_column: Column = AUTO
    """The column with the questions. By default it is called question, problem, prompt, input or similar."""
    answer_column: Column = AUTO
    """The column with the right answers. By default it is called answer, target, label or similar."""
    context_column: Column = AUTO
    """The column with a text to show before the question. By default it is called context, passage or similar."""
    choices_column: Column = AUTO
    """The column that lists the options. By default it is called choices or options, or there are columns A, B, ..."""
    tests_column: Column = AUTO
    """The column with Python tests, for the code grader. By default it is called test, tests or similar."""
    rubric_column: Column = AUTO
    """The column with the requirements that an answer must meet, for the judge. By default it is called rubric."""
    solution_column: Column = AUTO
    """The column with worked solutions, which only `shots` shows. By default it is called solution or similar."""
    id_column: Column = AUTO
    """The column with the items' ids. By default it is called id, and without one the rows are numbered from 0."""
    group_column: Column = AUTO
    """The column with subjects, for each of which scores are also reported. By default it is called group."""
    split_column: Column = AUTO
    """The column that says whether a row is for train, dev or test. By default it is called split."""
    label_is: Annotated[LabelKind, Added] = "auto"
    """How the label of a multiple-choice question names its option. "auto" takes the one way that fits all rows."""
    answer_lists: Annotated[bool | None, Added] = None
    """Whether a cell such as [1, 2] lists several right answers, or is one answer. By default the column decides."""
    answer_separator: Annotated[Annotated[str, Field(min_length=1)] | None, Added] = None
    """The text that separates several right answers in one cell, such as |."""
    rubric_file: Annotated[str | None, Added] = None
    """A text file with requirements that every answer must meet, for the judge."""
    sheet: Annotated[str | None, Added] = None
    """The sheet of a workbook to read. It is needed only if several sheets have questions."""
    time_limit: Annotated[float, Field(gt=0, le=3600), Added] = 10.0
    """The number of seconds that a program may take in the sandbox, for the code grader."""

    def named(self, kind: str) -> str | None:
        """Return what the user has said about one kind of column: its name, "auto", or None for no such column."""
        name = getattr(self, f"{kind}_column", AUTO)
        return name and name.strip().lower()

    def header_fit(self, names: Sequence[str]) -> int:
        """Rate how much a row of cells looks like the header, which may be below a title.

        The rating is from 0 to 6. It is above 3 only if the row names both a question column and a column of answers,
        tests or rubrics.
        """
        spelt = set(map(spelling, names))

        def fit(kind: str) -> int:
            given = self.named(kind)
            first, *others = USUAL_NAMES[kind] if given == AUTO else (spelling(given or "-") or "-",)
            return 3 if spelt & _spellings(first) else 2 * bool(spelt & _spellings(" ".join(others)))

        return fit("question") + (fit("answer") or min(fit("tests") + fit("rubric"), 2))


class Columns:
    """Hands out a table's columns, each for one use, and keeps track of those that are left.

    Args:
        place: The file and the line of its header, for error messages.
        names: The names of the columns, in lower case.
        layout: What the user has said about them.
    """

    def __init__(self, place: str, names: Sequence[str], layout: Layout) -> None:
        self._place, self._names, self._layout = place, names, layout
        self.used: dict[str, list[str]] = {}
        """The columns that have been taken, by their use."""
        self._unsuitable: set[str] = set()

    @property
    def left(self) -> list[str]:
        """The columns that nothing has taken."""
        taken = {name for names in self.used.values() for name in names}
        return [name for name in dict.fromkeys(self._names) if name and name not in taken]

    def find(self, kind: str) -> str | None:
        """Return the column of one kind without taking it, or None if there is none."""
        given = self._layout.named(kind)
        if given != AUTO:
            return given and self._given(kind, given)
        reserved = {spelling(self._layout.named(other) or "") for other in USUAL_NAMES}
        left = [name for name in self.left if spelling(name) not in reserved and name not in self._unsuitable]
        for names in USUAL_NAMES[kind]:
            found = [name for name in left if name == names] or [n for n in left if spelling(n) in _spellings(names)]
            if len(found) > 1 and kind in ("question", "answer"):
                raise BadInput(
                    f"{self._place}: the {kind} could be in the column {found[0]!r} or {found[1]!r}. "
                    f"Say which with --set {kind}_column=NAME."
                )
            if found:
                return found[0]
        return None

    def take(self, kind: str, *names: str) -> str | None:
        """Take these columns, or else the one that was taken before or that `find` finds, and return the first."""
        taken = list(names) or self.used.get(kind) or list(filter(None, [self.find(kind)]))
        if twice := next((name for name in taken if self._names.count(name) > 1), None):
            raise BadInput(f"{self._place}: the column {twice!r} occurs twice. Rename or remove one.")
        if taken:
            self.used[kind] = taken
        return next(iter(taken), None)

    def ignore(self, name: str) -> None:
        """Keep a column from being found, because its cells show that it is not what its name suggests."""
        self._unsuitable.add(name)

    def require(self, kind: str) -> str:
        """Take the column of one kind, or raise `BadInput` that says how to name it."""
        if name := self.take(kind):
            return name
        first, *others = " ".join(USUAL_NAMES[kind]).split()
        if empty := [name for name in self.left if spelling(name) in _spellings(" ".join([first, *others]))]:
            raise BadInput(f"{self._place}: the column {empty[0]!r} is empty, and no other has the {kind}s.")
        known = {name for names in USUAL_NAMES.values() for name in " ".join(names).split()}
        typo = nearest(first, set(self.left) - known)
        found = ", ".join(repr(name[:40]) for name in self._names[:12]) or "none"
        meant = f"If {typo!r} is meant" if typo else "To use a column of another name"
        raise BadInput(
            f"{self._place}: the column {first!r} is missing. Its other names include {', '.join(others[:3])}. "
            f"Found: {found}. {meant}, add --set {kind}_column={typo or 'NAME'}."
        )

    def _given(self, kind: str, given: str) -> str:
        if found := [name for name in self._names if name == given or spelling(name) == spelling(given)]:
            return given if given in found else found[0]
        raise BadInput(
            f"{self._place}: there is no column {given!r}, which {kind}_column names.{hint(given, self._names)} "
            f"Found: {', '.join(repr(name[:40]) for name in self._names[:20])}."
        )


def spelling(name: str) -> str:
    """Reduce a column's name to a form that is the same for "Correct Answer", "correct_answer" and "correctAnswer"."""
    return re.sub(r"[\s_\":-]", "", name.lower())


def _spellings(names: str) -> set[str]:
    return set(map(spelling, names.split()))
