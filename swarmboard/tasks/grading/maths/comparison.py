"""Deciding whether a mathematical answer equals its label."""

import re

from swarmboard.tasks.grading.equality import agree, canonical, number_and_unit
from swarmboard.tasks.grading.maths.notation import plainly_differ, tidy, without_unit
from swarmboard.tasks.grading.maths.verifier import verified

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
    units = {number_and_unit(canonical(re.sub(r"\\text", r" \\text", each)))[1] for each in (answer, gold)}
    if WORDS.fullmatch(short_label) or WORDS.fullmatch(short_answer) or plainly_differ(answer, gold):
        return False
    if len({unit[:1] for unit in units} - {""}) > 1:  # the library drops units, and would take 5 km for 5 miles
        return False
    return await verified(without_unit(gold), without_unit(answer))
