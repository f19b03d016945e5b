"""Deciding whether a mathematical answer equals its label."""

import re

from swarmboard.tasks.grading.equality import agree, canonical, number_and_unit
from swarmboard.tasks.grading.maths.notation import plainly_differ, tidy, without_unit
from swarmboard.tasks.grading.maths.verifier import verified
from swarmboard.tasks.grading.numbers import MAGNITUDES

MAGNITUDE = re.compile(rf"(?:\\text\{{)? ?({'|'.join(MAGNITUDES)})\b[a-z ]*\}}?$")
NO_FORMULA = re.compile(r"\d+([-/.])\d+\1\d+|\d+:\d\d(?::\d\d)?|\d+-\d+|[A-Z][A-Za-z]*\d\w*")
"""Matches a date, a time, a score or a code, whose value as a formula means nothing."""
WORDS = re.compile(r"[^\W\d]{3,}(?:[ '-][^\W\d]+)*")
"""Matches an answer in words, which `math-verify` would read as a product of variables, and so equal to any anagram."""


async def equivalent(answer: str, label: str, question: str = "") -> bool | None:
    """Return whether a tidy answer equals a label, or None if that cannot be decided within the time limit."""
    gold = tidy(label)
    short_answer, short_label = canonical(answer), canonical(label)
    if answer.replace(" ", "") == gold.replace(" ", "") or short_answer == short_label:
        return True
    if not re.search(r"[\\^{]", short_answer + short_label) and agree(short_answer, short_label, question):
        return True
    units = {number_and_unit(canonical(re.sub(r"\\text\{ ?", r" \\text{", each)))[1] for each in (answer, gold)}
    if (
        NO_FORMULA.fullmatch(gold)
        or WORDS.fullmatch(short_label)
        or WORDS.fullmatch(short_answer)
        or plainly_differ(answer, gold)
    ):
        return False
    if len({unit[:1] for unit in units} - {""}) > 1:  # the library drops units, and would take 5 km for 5 miles
        return False
    return await verified(_in_full(gold), _in_full(answer))


def _in_full(formula: str) -> str:
    """Remove a formula's unit, and multiply by a word such as "million", which the library would drop as a unit too."""
    formula = without_unit(formula)
    word = MAGNITUDE.search(formula)
    return rf"({formula[: word.start()]}) \cdot {MAGNITUDES[word[1]]}" if word else formula
