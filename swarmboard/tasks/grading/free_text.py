"""Questions whose answer is one line of free text. Users' own tasks are made of these by default."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from swarmboard.tasks.grading.answers import (
    ADVERBS,
    WORKING,
    QuestionProblem,
    is_cut_off,
    statement_markers,
    states_finally,
    without_afterthoughts,
)
from swarmboard.tasks.grading.equality import canonical, number_and_unit, restates, without_formatting
from swarmboard.tasks.grading.numbers import BOLD, NUMBER, number_in, plain
from swarmboard.tasks.grading.wording import DOUBT, sentences

FORM = "the answer alone, on one line"
SHORT_LINE_WORDS = 5
"""A last line with at most this many words is taken as the answer of a reply that states none."""
CUT_OFF_WORDS = 3
"""A line that the output limit has ended is taken as a whole answer if it has at most this many words."""
CLOSING_LINES = 3
"""A number is looked for in this many lines at the end of a reply that states no answer."""
LONGEST_LINE = 10_000
"""Longer answers are rejected, because Unicode normalisation takes quadratic time on a run of accents."""

FENCE = r"(?:```\w*|\$\$|\\[\[\]])"
# The first line of text after a marker, skipping the closing stars of "**Answer:**" and the opening of a block.
NEXT_LINE = re.compile(rf"(?:[*_]++(?=\s|$))?+\s*+(?:{FENCE} *+(?:\n|$)\s*+)?+(.+)")
NEXT_BLOCK = re.compile(r"[*_]*+\s*+(?:\$\$|\\\[)((?:(?!\$\$|\\\]).){1,1000}+)(?:\$\$|\\\])", re.DOTALL)
"""Matches a displayed formula after a marker, which may take several lines."""
BOX = re.compile("(" + r"(?:[^{}\\]++|\\.|\{" * 10 + r"[^{}]*+" + r"\})*+" * 10 + r")\}", re.DOTALL)
"""Matches the rest of a box after its opening brace, with up to ten levels of braces in it."""
# Text after a marker that is not an answer: a remark such as "this answer is correct", or an echo of the prompt.
REMARK = re.compile(r"[*_ ]*+(?:correct|based|consistent|derived|obtained|found|not|as follows)\b", re.IGNORECASE)
ECHO = '" followed by'
GIVES_UP = re.compile(r"(?=\D*+$).*\b(?:cannot|not possible|impossible)\b.*", re.IGNORECASE)
"""Matches a closing sentence without a number which says that there is no answer."""
CONCLUDES = re.compile(r"(?:so|therefore|thus|hence)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Question(QuestionProblem):
    """A problem with a short free-text answer, for use in your own task.

    Its prompt asks the model to state the answer after "Answer:". The answer is extracted from the reply and put into
    canonical form, so that case, markup and the format of numbers do not affect votes or grades.

    Args:
        id: The item's id, which must be unique within its task.
        question: The question's text, without instructions about the answer's form.
        group: The subject or subtask, if any. Scores are also reported for each group.
        form: The form that the answer should take, as the prompt is to describe it.

    Example:
        >>> question = sb.Question("1", "What is 999 + 1?", form="a number in digits")
        >>> print(question.prompt)
        What is 999 + 1?
        <BLANKLINE>
        State your answer as "Answer:" followed by a number in digits.
        >>> question.answer("Adding one carries three times, so the answer is **1,000**.")
        '1000'
    """

    form: str = FORM

    def answer(self, reply: str) -> str | None:
        """Extract the answer from a reply.

        This is the line after the last "Answer:", "the answer is" or similar marker. Without a marker, it is the
        reply's only line, or its last line if that is short, restates the question, or has one phrase in bold.

        Args:
            reply: The model's reply.

        Returns:
            The answer as `spelling` gives it, or None if the reply has no answer.

        Example:
            >>> sb.Question("peru", "What is the capital of Peru?").answer("It is on the coast. Answer: Lima.")
            'lima'
        """
        text = stated(reply) or unstated(reply, self.question)
        return (self.spelling(text) or None) if text and len(text) <= LONGEST_LINE else None

    def spelling(self, text: str) -> str:
        """Put an extracted answer into canonical form. Override this to change which answers count as equal.

        A unit that the question names after "how many" is dropped, so that "42 apples" and "42" are the same in a vote.

        Args:
            text: The line that was extracted from a reply.

        Example:
            >>> sb.Question("1", "How many apples are left?").spelling("42 Apples.")
            '42'
        """
        number, unit = number_and_unit(answer := canonical(text))
        return number if unit and re.search(rf"how many {re.escape(unit)}\b", self.question.casefold()) else answer

    def settles(self, reply: str) -> bool:
        """Return whether a step of a search states an answer, and so ends the search.

        A marker such as "Answer:" is required, because `answer` would accept any one-line step as a bare answer.

        Args:
            reply: The text of the step.

        Example:
            >>> question = sb.Question("1", "What is 2 + 2?")
            >>> question.settles("First, add the numbers."), question.settles("Answer: 4")
            (False, True)
        """
        return states_finally(reply) and bool(stated(reply))


class Verbatim(Question):
    """A question whose answers keep their case and spelling, for tasks in which the user's own scorer judges them."""

    def spelling(self, text: str) -> str:
        return without_formatting(text)


class NumberQuestion(Question):
    """A question whose answer is a number, which the reply may give in a sentence."""

    def answer(self, reply: str) -> str | None:
        for line in stated_lines(reply):
            if number := number_in(line[:LONGEST_LINE], self.question):
                return number
            if NUMBER.search(line):  # it hedges, which withdraws any earlier answer
                return None
        return number_in(conclusion(reply, NUMBER), self.question)

    def settles(self, reply: str) -> bool:
        lines = stated_lines(reply) if states_finally(reply) else ()
        return any(number_in(line[:LONGEST_LINE], self.question) for line in lines)


def stated(reply: str) -> str | None:
    """Return the line after the last marker such as "Answer:", or None if the reply has none."""
    return next(stated_lines(reply), None)


def stated_lines(reply: str, *, blocks: bool = False) -> Iterator[str]:
    """Yield the line after each marker such as "Answer:", beginning with the last.

    Unlike `answers.statements`, this keeps all symbols and does not shorten the line. With `blocks`, a displayed
    formula counts as one line.
    """
    for match in statement_markers(reply):
        text, opening = match.string, match[0].rstrip("*_ ")
        start, in_prose = match.start() + len(opening), opening[-1].isalpha()
        if text.startswith(ECHO, start) or (in_prose and REMARK.match(text, start)):
            continue
        if blocks and (lead_in := NEXT_LINE.match(text, start)) and lead_in[1].rstrip("* ").endswith(":"):
            start = lead_in.end()
        block = NEXT_BLOCK.match(text, start) if blocks and not match["boxed"] else None
        if (found := block or (BOX if match["boxed"] else NEXT_LINE).match(text, start)) and found[1].strip():
            unfinished = found.end() == len(text) and found.re is NEXT_LINE and not _is_complete(found[1])
            if not (is_cut_off(reply) and (unfinished or WORKING.match(found[1]))):
                yield ADVERBS.sub("", found[1]) if in_prose else found[1]


def _is_complete(line: str) -> bool:
    """Return whether a line at which a reply was cut off holds a whole answer: a few words, or a finished sentence."""
    return len(line.split()) <= CUT_OFF_WORDS or len(sentences(line[:LONGEST_LINE])) > 1 or line.endswith(".")


def unstated(reply: str, question: str = "") -> str | None:
    """Return the answer of a reply that has no marker, if its last line is an answer and not more reasoning."""
    lines = _lines(reply)
    if not lines or (last := lines[-1]).rstrip("*_").endswith(":"):
        return None
    if is_cut_off(reply):
        return last if len(lines) == 1 and len(last.split()) <= CUT_OFF_WORDS and not WORKING.match(last) else None
    if len(last) > LONGEST_LINE:
        return None
    if len(last.split()) <= SHORT_LINE_WORDS:
        return last
    parts = sentences(last)
    is_prose = all(len(each.split()) > 2 for each in parts)  # and not split at an abbreviation
    restating = [each for each in parts if is_prose and restates(each, question)]
    ending = (restating or parts)[-1]
    bold = [phrase for phrase in BOLD.findall(ending) if phrase not in question and not phrase.endswith(":")]
    if len(bold) == 1 and not DOUBT.search(ending.lower()):
        return str(bold[0])
    if restating or (len(lines) > 1 and CONCLUDES.match(ending)):
        return ending
    return last if len(lines) == 1 else None


def conclusion(reply: str, wanted: re.Pattern[str]) -> str:
    """Return the last sentence of a reply that has what is `wanted`, or "" if the reply has not concluded."""
    if is_cut_off(reply):
        return unstated(reply) or ""
    lines = _lines(reply)
    if (
        lines
        and NUMBER.fullmatch(opening := lines[0].partition(". ")[0].strip("*."))
        and not re.match(r"\d\. ", lines[0])
    ):
        return opening  # the answer comes first, and its explanation after it
    closing = [each for line in lines[-CLOSING_LINES:] if len(line) <= LONGEST_LINE for each in sentences(line)]
    closing = without_afterthoughts(closing)
    if closing and (closing[-1].rstrip("*_").endswith(":") or GIVES_UP.fullmatch(closing[-1])):
        return ""
    return closing[0] if len(closing) == 1 else next((each for each in closing[::-1] if wanted.search(plain(each))), "")


def _lines(reply: str) -> list[str]:
    """Return the lines of a reply that have text, without afterthoughts."""
    lines = [line for line in map(str.strip, reply.split("\n")) if line and not re.fullmatch(FENCE, line)]
    return without_afterthoughts(lines)
