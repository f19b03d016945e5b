r"""Asking a model to state its answer, and finding that statement in its reply without using the label.

A statement is a marker such as "Answer:", "the answer is" or `\boxed{}`, together with the text that follows it.
"""

import re
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator

from swarmboard.harness.contracts import Problem
from swarmboard.harness.search import State, Style, paragraphs
from swarmboard.tasks.grading.wording import ANSWER, IS, PUNCTUATION, UNSPACED_ANSWER, UNSPACED_IS

# A model that is told the answer's form first tends to answer first, and then to explain what it has guessed.
THINK_FIRST = (
    'Think step by step, and write out your reasoning first. Then end your reply with "Answer:" followed by {form}.'
)
STEP_FIRST = (
    "Write only the next step of the reasoning, as one short paragraph. If this step settles the question, end it with "
    '"Answer:" followed by {form}.'
)

LONGEST_ANSWER = 600
"""The number of characters that are read after each marker. The limit keeps parsing linear in time."""
MOST_STATEMENTS = 200
"""Only this many statements at the end of a reply are read. A looping model writes thousands of them."""

STATEMENT = re.compile(
    r"\b(?:answer(?: to (?:this|the|your) (?:question|problem))?|(?:correct|best|right) (?:option|choice))"
    r"[*_\" ]{0,4}(?:(?:is|would be|will be|should be|must be)\b[*_ ]{0,4}[:\uff1a]?|[:=\uff1a]|(?=\r?\n)"
    r"|(?<= )(?:[-=]>|[\u2014\u2192]|[-\u2013](?= )))"
    rf"|\b(?:{ANSWER})(?: (?:final|correct|corrett|corret)[ae]?)?[*_ ]{{0,4}}(?:(?:{IS})\b[*_ ]{{0,4}}:?|[:\uff1a])"
    rf"|(?:{UNSPACED_ANSWER})[*_ ]{{0,4}}(?:(?:{UNSPACED_IS})[*_ ]{{0,4}}[:\uff1a]?|[:\uff1a])"
    r"|(?P<boxed>\\(?:boxed|fbox) ?\{)",
    re.IGNORECASE,
)
# Formats that models are trained to answer in: tags, a JSON object, and the last line of a solution in GSM8K.
OTHER_FORMATS = re.compile(
    r"<(?:final[_ -]?)?answer>\s*+(?P<tagged>[^<]*+(?:<(?!/?(?:final[_ -]?)?answer>)[^<]*+)*+)(?:</[\w -]+>)?"
    r"|<\|begin_of_box\|>(?P<box>[^<]*+)<\|end_of_box\|>"
    r"|\"(?:(?:final[_ ]?)?answer|choice)\"\s*+:\s*+(?:\"(?P<text>(?:[^\"\\\n]|\\.)*+)\"|(?P<value>[-\w.]++))"
    r"|(?<!#)#### ?(?P<number>-?\$?\d[\d,./]*+) *+$",
    re.IGNORECASE | re.MULTILINE,
)
# Phrases that contain a marker but state no answer: they announce work, suppose an answer, or name a wrong one.
LEAD_IN = re.compile(
    r"\b(?:(?:(?:verify|check|confirm)(?:ing)?|find|determine|get|calculate|examine|choose|identify|select|compute"
    r"|arrive at|explain|explanation of|why this is) (?:the|our|my|this) (?:final |correct |best |right )?"
    r"(?:answer|option|choice)\W*"
    r"|(?:wrong|incorrect|each|each possible|partial|tentative|first|provided) answer.*"
    r"|(?:if|whether|suppose|assum\w+|doubt|thought|(?:\w+n't|not|to) think)(?: that)? "
    r"the (?:correct )?answer (?:is|would be)\W*"
    r"|if [^.\n]*, the answer would be\W*)$",
    re.IGNORECASE,
)
WORKING = re.compile(r"[\s*_#]*+(?:let(?: us|'s| me) |step \d|1[.)] \D|to (?:find|solve|answer|determine) )", re.I)
"""Matches how working begins, which some models write after "Answer:"."""
BRIEF_WORDS = 5
DESCRIPTION = re.compile(
    r"(?:an?|some\w+|one of|not|at (?:least|most)|between|\w+ than|in|among|even|odd|positive|negative|reasonable"
    r"|\d+ times)\b"
)
"""Matches the start of a description of the answer, as in "the answer must be less than 10"."""
AFTERTHOUGHT = re.compile(
    r"[\W_]*(?:let me know|(?:i )?hope (?:this|that)|feel free|(?:if|would) you (?:have|need|want|would|like)"
    r"|(?:note|check|verification|confidence|explanation)\**:.*\w|this assumes)|\(\d.* .* .*\)$",
    re.IGNORECASE,
)
"""Matches a closing line that follows the answer, such as a note or an offer of more help."""
ADVERBS = re.compile(r"^(?:(?:therefore|thus|then|hence|most|likely|probably|clearly|actually|simply),? )+", re.I)
LATEX_WRAPPER = re.compile(r"\\(?:boxed|text|textbf|mathbf|mathrm|underline)\{([^{}]*)\}")
MARKUP = re.compile(r"\*\*|[$`]|\\[()\[\]]|\\(?=[{}])|\{,\}")


class QuestionProblem(Problem):
    """A problem whose prompt asks the model to state its answer after "Answer:"."""

    @property
    @abstractmethod
    def form(self) -> str:
        """The form that the answer should take, in words for the prompt, such as "a number in digits"."""

    @property
    def prompt(self) -> str:
        """The question, followed by a request to state the answer after "Answer:"."""
        return paragraphs(self.question, self._request)

    @property
    def brief(self) -> str:
        """The question alone, for prompts that ask for something other than the answer."""
        return self.question

    def solve_prompt(self, state: State, style: Style, context: str = "") -> str:
        """Write the prompt that asks for a whole answer. A reasoned one asks for the reasoning before the answer.

        Args:
            state: The work to continue from; use `start()` for none.
            style: "direct" asks for the answer alone, and "reasoned" for step-by-step reasoning first.
            context: Further text to include, such as a critique, a plan or a role.
        """
        reordered = style == "reasoned" and self._ending_in(THINK_FIRST, state, context)
        return reordered or super().solve_prompt(state, style, context)

    def propose_prompt(self, state: State, hint: str = "") -> str:
        """Write the prompt that asks for the next step of the reasoning.

        Args:
            state: The state to step from.
            hint: Further advice to include, such as feedback on an earlier attempt.
        """
        return self._ending_in(STEP_FIRST, state, hint) or super().propose_prompt(state, hint)

    def settles(self, reply: str) -> bool:
        """Return whether a step of a search states an answer, and so ends the search.

        Args:
            reply: The text of the step.
        """
        return states_finally(reply) or not STATEMENT.search(reply)

    @property
    def _request(self) -> str:
        """The paragraph of `prompt` that says how to state the answer. It is empty if there is no `form`."""
        return self.form and f'State your answer as "Answer:" followed by {self.form}.'

    def _ending_in(self, request: str, state: State, context: str) -> str | None:
        """Return `prompt` with another request at its end, or None if a subclass has worded `prompt` its own way."""
        before, usual, after = self.prompt.rpartition(self._request) if self._request else ("", "", "")
        if not usual:
            return None
        return paragraphs(before.rstrip(), after.strip(), self.show(state), context, request.format(form=self.form))


def statements(reply: str) -> Iterator[list[str]]:
    """Yield the lines of each statement of an answer, without markup, beginning with the last statement."""
    for match in statement_markers(reply):
        text = match.string[match.end() : match.end() + LONGEST_ANSWER]
        if lines := lines_of(inside_braces(text) if match["boxed"] else text):
            yield [ADVERBS.sub("", lines[0]), *lines[1:]]


def statement_markers(reply: str) -> Iterator[re.Match[str]]:
    """Yield the match of each marker that introduces an answer, beginning with the last.

    Answers in `OTHER_FORMATS` are first put after "Answer:", so read on in a match's own `string`.
    """
    reply = OTHER_FORMATS.sub(_restated, reply)
    matches = [each for each in deque(STATEMENT.finditer(reply), MOST_STATEMENTS) if not _only_leads_in(each)]
    firm = next((each.start() for each in matches if _is_firm(each)), len(reply))
    # After "Answer:" or a box, a remark such as "the answer is the product of two primes" states no other answer.
    return (each for each in reversed(matches) if each.start() <= firm or _is_firm(each) or _is_brief(each))


def states_finally(step: str) -> bool:
    """Return whether a step of reasoning states its answer, and does not merely say what the answer must be like."""
    return any(_is_firm(match) or _is_brief(match) for match in statement_markers(step))


def _only_leads_in(marker: re.Match[str]) -> bool:
    after = marker.string[marker.end() : marker.end() + LONGEST_ANSWER]
    is_working = WORKING.match(after) and "\n" in after.strip()
    return bool(is_working or LEAD_IN.search(marker.string[max(marker.start() - 80, 0) : marker.end()]))


def _is_firm(marker: re.Match[str]) -> bool:
    return bool(re.search(r"[:=>{\uff1a\u2014\u2192-]$", marker[0])) or marker.string.startswith("\n", marker.end())


def _is_brief(marker: re.Match[str]) -> bool:
    after = marker.string[marker.end() : marker.end() + LONGEST_ANSWER].strip("*_ \n")
    clause = re.split(r"[,.;] |\n| in total", after, maxsplit=1)[0]
    is_option = re.match(r"\(?[A-Z][).]", clause)
    return bool(is_option) or (len(clause.split()) <= BRIEF_WORDS and not DESCRIPTION.match(clause))


def without_afterthoughts(lines: list[str]) -> list[str]:
    """Drop the lines at the end of a reply that only add a note or an offer of help to what is above them."""
    end = len(lines)
    while end > max(len(lines) - 3, 1) and AFTERTHOUGHT.match(lines[end - 1][:LONGEST_ANSWER]):
        end -= 1
    return lines[:end]


def _restated(match: re.Match[str]) -> str:
    answer = match[match.lastindex or 0]
    return "\nAnswer: {}\n".format(re.sub(r'\\(["\\])', r"\1", answer) if match["text"] else answer)


def is_cut_off(reply: str) -> bool:
    """Return whether the output limit ended a reply. Its last words are then working, and not a conclusion."""
    return getattr(reply, "truncated", False)


def lines_of(reply: str) -> list[str]:
    """Return the lines that are not empty, without markup. A very long line is cut down to its end."""
    return [line for raw in reply.splitlines() if (line := without_markup(raw[-LONGEST_ANSWER:]))]


def without_markup(text: str) -> str:
    """Remove Markdown and LaTeX markup and extra spaces. Brackets are kept, because they may be the answer."""
    text = text if text.isascii() else text.translate(PUNCTUATION)
    for _ in range(2):  # wrappers can be nested, as in \boxed{\text{...}}
        text = LATEX_WRAPPER.sub(r"\1", text)
    text = MARKUP.sub("", re.sub(r"(?<=[\d)]) ?\*\* ?(?=[\d(])", "^", text))
    return " ".join(text.split()).strip("*_ ")


def normalise(text: str) -> str:
    """Convert the text to lower case, collapse its spaces, and strip quotes and punctuation from its ends."""
    return " ".join(text.lower().split()).strip(" .!\"'*")


def inside_braces(text: str) -> str:
    """Return the text up to the brace that closes one which was opened just before the text."""
    depth = 1
    for index, character in enumerate(text):
        if text[index - 1 : index] != "\\":
            depth += (character == "{") - (character == "}")
        if depth == 0:
            return text[:index].replace("\n", " ")
    return text
