"""Questions whose answer is a formula, and finding that formula in a reply."""

import re
from collections.abc import Hashable
from functools import lru_cache

from swarmboard.harness.search import State
from swarmboard.tasks.grading.answers import is_cut_off, statement_markers
from swarmboard.tasks.grading.equality import without_formatting
from swarmboard.tasks.grading.free_text import BOX, LONGEST_LINE, Question, conclusion, stated_lines, unstated
from swarmboard.tasks.grading.maths.notation import tidy, vote_key, without_unit
from swarmboard.tasks.grading.numbers import number_in
from swarmboard.tasks.grading.wording import DOUBT, sentences

FORMULA = re.compile(
    r"(?<!\\)\$\$?(?!\s)((?:[^$\\]|\\.)+?)\$\$?(?!\d)|\\[(\[]((?:(?!\\[(\[]).)+?)\\[)\]]|\$ ([^$]+) \$"
)
JOINT = re.compile(
    r"[\s$*,]*(?:\\[()\[\]]|\\q?quad|\s)*(?:and|or|\\text\{ ?(?:and|or) ?\})?(?:\\[()\[\]]|\\q?quad|[\s$*])*"
)
"""Matches the text between two formulas that are parts of one answer, as the roots of an equation are."""
PROSE = re.compile(r"(?<![\\\w{])(?!or\b)[^\W\d]{2,} [^\W\d]{2,}|[\u3040-\u9fff]")
REMARK = re.compile(
    r"(?<=\S) \((?:or )?(?:(?=[^()\\]*[^\W\d]{4})[^()\\]*+|[\d.]*[.%]\d*)\)|<<[^<>]*+>>|^#+ "
    r"|^(?:So|Thus|Hence|Therefore),? "
)
"""Matches a remark in brackets after an answer, a calculator's note as in GSM8K, or a line's opening."""
CIRCUMSTANCE = re.compile(r",? (?:when|where|which|since|because|attained|achieved) ")
IS = re.compile(r"\b(?:is|are|equals|measures)\b:? ")
MATHEMATICS = re.compile(r"\d|\\[a-z]")
SYMBOLIC = re.compile(
    r"\\[a-z]|[\^\u221a\u03c0\u221e]|sqrt|\d[A-Z]\b|(?<![A-Za-z'\u2019/])(?:pi|[b-wyz]|x(?! ?\$?\d))(?![a-z/])"
)
"""Matches what a sentence about plain numbers lacks: a LaTeX command, a power, a root or a variable."""


class MathQuestion(Question):
    """A question whose answer is a number, an expression, an interval or any other formula."""

    def answer(self, reply: str) -> str | None:
        """Return the formula in the last box, after the last "Answer:", or else in the closing sentence."""
        return _answer_in(reply, self.question, is_cut_off(reply))

    def key(self, state: State) -> Hashable:
        return vote_key(answer) if state.reply and (answer := self.answer(state.reply)) else state.steps


@lru_cache(maxsize=256)  # a vote reads each reply three times
def _answer_in(reply: str, question: str, cut_off: bool) -> str | None:
    """Read the answer. `cut_off` is only a cache key, since a truncated reply equals a whole one of the same text."""
    markers = list(statement_markers(reply))
    # A remark such as "the answer is positive" does not replace a box, but a later "Answer:" does.
    firm = [each for each in markers if each["boxed"] or ":" in each[0]]
    if firm and firm[0]["boxed"] and (boxed := _in_boxes([each for each in firm if each["boxed"]])):
        return tidy(boxed) or None
    line = next(stated_lines(reply, blocks=True), None) or conclusion(reply, MATHEMATICS) or unstated(reply)
    return (_formula_in(line, question) or None) if line and len(line) <= LONGEST_LINE else None


def _formula_in(line: str, question: str) -> str:
    """Return the part of a line that is its answer."""
    if PROSE.search(line) and not SYMBOLIC.search(line) and (number := number_in(line, question)):
        return number
    line = REMARK.sub("", line)
    line = next((each for each in sentences(line) if MATHEMATICS.search(each)), line)
    if MATHEMATICS.search(head := CIRCUMSTANCE.split(line)[0]) and (IS.search(head) or not PROSE.search(head)):
        line = head
    for part in (line, *IS.split(line)[1:][-1:]):
        formula = _result(tidy(re.sub(r"\$?,? and \$?", ", ", part)))
        if not PROSE.search(without_unit(formula)) and not DOUBT.match(formula.lower()):
            return formula
    spans = [each for each in FORMULA.finditer(line) if re.search(r"\d|\\|[-+^/]", each[each.lastindex or 0])]
    new = [each for each in spans if each[each.lastindex or 0] not in question] or spans
    if new and not DOUBT.search(" ".join(line[: new[-1].start()].lower().split()[-3:]).replace(" or", "")):
        parts = _joined(spans[: spans.index(new[-1]) + 1][::-1])
        return ", ".join(_result(tidy(each[each.lastindex or 0])) for each in parts)
    return (None if new else number_in(line, question)) or without_formatting(line)


def _in_boxes(boxes: list[re.Match[str]]) -> str:
    """Return the content of the last box, after that of any that are listed with it. `boxes` begin at the last."""
    closed = [found for box in boxes[:10] if (found := BOX.match(box.string, box.end())) and found[1].strip()]
    parts = _joined(closed, opening=len("\\boxed{")) if closed else []
    return ", ".join(dict.fromkeys(each[1].strip() for each in parts))[:LONGEST_LINE]


def _joined(spans: list[re.Match[str]], opening: int = 0) -> list[re.Match[str]]:
    """Return the last span and those that commas, "and" or "or" join to it, in order. `spans` begin at the last."""
    parts = spans[:1]
    for span in spans[1:]:
        between = span.string[span.end() : parts[0].start() - opening]
        if len(between) > 40 or not re.search(",|and|or", between) or not JOINT.fullmatch(between):
            break
        parts.insert(0, span)
    return parts


def _result(formula: str) -> str:
    """Drop a label such as "A:" before a formula, an approximation after it, and the working in equations."""
    formula = re.sub(r"^[^\W\d]+: ", "", formula)
    formula = re.split(r"(?<=[\d})]) ?\(?(?:\\approx|\u2248)", formula)[0]
    sides = formula.split("=")
    is_list = re.search(r",(?!\d{3})| or | and ", formula)
    is_working = len(sides) > 2 or not re.search(r"(?<![\\a-z])[a-z]", sides[0])
    return tidy(sides[-1]) if len(sides) > 1 and is_working and not is_list else formula
