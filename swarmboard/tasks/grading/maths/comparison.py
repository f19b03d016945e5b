"""Deciding whether a mathematical answer equals its label."""

import re

from swarmboard.tasks.grading.equality import agree, canonical
from swarmboard.tasks.grading.maths.notation import plainly_differ, tidy, without_unit
from swarmboard.tasks.grading.maths.verifier import verified
from swarmboard.tasks.grading.numerals import MAGNITUDES

MAGNITUDE = re.compile(rf"(?:\\text\{{)? ?({'|'.join(name for name in MAGNITUDES if len(name) > 1)})\b[a-z ]*\}}?$")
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
    if re.fullmatch(r"[-\d.]+[a-z]", gold) and gold[-1] not in answer:  # the m of 2m is a variable, and not metres
        return False
    if not re.search(r"[\\^{,]", short_answer + short_label) and agree(short_answer, short_label, question):
        return True
    if NO_FORMULA.fullmatch(gold) or WORDS.fullmatch(short_label) or WORDS.fullmatch(short_answer):
        return False
    # The library drops units and bases, and so would take 5 km for 5 miles.
    units, bases = ({find(answer), find(gold)} - {""} for find in (_unit, _base))
    if len(units) > 1 or len(bases) > 1 or plainly_differ(answer, gold):
        return False
    return await verified(_in_full(gold), _in_full(answer))


def _unit(formula: str) -> str:
    """Return the first letter of a formula's unit, which is the same for "cm" and "square centimetres"."""
    words = re.findall(r"[a-z]+", formula[len(without_unit(formula)) :].lower())
    return next((word[0] for word in words if word not in ("text", "circ", "square", "sq", "cubic", "units")), "")


def _base(formula: str) -> str:
    return found[1] if (found := re.fullmatch(r"\w+_\{?(\d+)\}?", formula)) else ""


def _in_full(formula: str) -> str:
    """Remove a formula's unit, and multiply by a word such as "million", which the library would drop as a unit too."""
    formula = without_unit(formula)
    word = MAGNITUDE.search(formula)
    return rf"({formula[: word.start()]}) \cdot {MAGNITUDES[word[1]]}" if word else formula
