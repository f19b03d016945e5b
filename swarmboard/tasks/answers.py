"""Finding the answer in a reply, by rules that know no label."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from swarmboard.harness.contracts import Problem
from swarmboard.harness.search import State

LONGEST_ANSWER = 600
"""Characters read after each statement, which keeps parsing linear in the reply's length."""

STATEMENT = re.compile(
    r"\b(?:answer(?: to (?:this|the|your) (?:question|problem))?|(?:correct|best|right) (?:option|choice))"
    r"[*_ ]{0,4}(?:(?:is|would be|will be|should be|must be)\b[*_ ]{0,4}:?|[:=]|(?=\n))|(?P<boxed>\\boxed\{)",
    re.IGNORECASE,
)
LATEX_WRAPPER = re.compile(r"\\(?:boxed|text|textbf|mathbf|mathrm)\{([^{}]*)\}")
MARKUP = re.compile(r"\*\*|[$`]|\\[()\[\]]")
LETTER = re.compile(
    r"(?:(?:option|choice|letter) )?(?:[(\[]([a-z])[)\]]|([a-z])(?=[).:,]( |$)|$)|(?-i:([A-Z]))(?= ))", re.IGNORECASE
)
MENTION = re.compile(r"(?<![\w)])\(([A-Z])\)|(?<![\w(])([A-Z])\)|\b(?:[Oo]ption|[Cc]hoice) ([A-Z])\b")
HEDGE = re.compile(r",? ?(?:or|and|/|,) ?(?:\([A-Za-z]\)|[A-Z]\b)(?:[.,]|$| or| and)")


def statements(reply: str) -> Iterator[str]:
    """The line after each "the answer is" or the like, and what each `\\boxed{}` holds; the last first."""
    for match in reversed(list(STATEMENT.finditer(reply))):
        text = reply[match.end() : match.end() + LONGEST_ANSWER]
        lines = map(plain, (_inside_braces(text) if match["boxed"] else text).splitlines())
        if line := next(filter(None, lines), None):
            yield line


def plain(text: str) -> str:
    """Without Markdown and LaTeX dressing. Brackets stay, since they may be the answer."""
    for _ in range(2):  # as in \boxed{\text{...}}
        text = LATEX_WRAPPER.sub(r"\1", text)
    text = MARKUP.sub("", re.sub(r"(?<=[\d)]) ?\*\* ?(?=[\d(])", "^", text))
    return " ".join(text.split()).strip("*_ ")


def lines_of(reply: str) -> list[str]:
    return [line for raw in reply.splitlines() if (line := plain(raw[-LONGEST_ANSWER:]))]


def normalise(text: str) -> str:
    return " ".join(text.lower().split()).strip(" .!\"'*")


def choice(reply: str, options: Mapping[str, str]) -> str | None:
    """The letter chosen: the last one stated, else a reply that opens with one, else the only one mentioned."""
    for statement in statements(reply):
        if letters := _named(statement, options):
            return letters[0] if len(letters) == 1 else None
    lines = lines_of(reply)
    if not lines:
        return None
    openings = {letter for line in lines for letter in _named(line, options)}
    if len(openings) == 1 and (_named(lines[0], options) or _named(lines[-1], options)):
        return openings.pop()
    # A reply that weighs several options counts only if its last sentence singles one out.
    for text in (reply, lines[-1].rpartition(". ")[2]):
        mentioned = {"".join(groups) for groups in MENTION.findall(text)} & options.keys()
        if len(mentioned) == 1 and (text is reply or text.endswith((".", ")"))):
            return mentioned.pop()
    return None


def _named(text: str, options: Mapping[str, str]) -> list[str]:
    """The options with which `text` begins: by letter, or else by its whole wording. Two make a hedge."""
    if (match := LETTER.match(text)) and (letter := (match[1] or match[2] or match[4]).upper()) in options:
        rest = text[match.end() :]
        if HEDGE.match(rest):
            return [letter, "another"]
        # A bare "A" or "I" is more often a word, and any capital may open a phrase such as "B cells".
        if not match[4] or re.match(r" (?:[-(\u2013\u2014]|because\b|since\b|as\b|which\b)", rest):
            return [letter]
        if normalise(rest) == normalise(options[letter]):
            return [letter]
    return [letter for letter, wording in options.items() if normalise(wording) == normalise(text)][:1]


def _inside_braces(text: str) -> str:
    depth = 1
    for index, character in enumerate(text):
        depth += (character == "{") - (character == "}")
        if depth == 0:
            return text[:index].replace("\n", " ")
    return text


@dataclass(frozen=True)
class ChoiceProblem(Problem):
    """A question that lists its options by letter."""

    options: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def prompt(self) -> str:
        return f'{self.question}\n\nState your answer as "Answer:" followed by the letter of one option.'

    def answer(self, reply: str) -> str | None:
        return choice(reply, self.options)

    def apply(self, state: State, reply: str) -> list[State]:
        """A step that only discusses an option does not end the search."""
        children = super().apply(state, reply)
        bare = {normalise(text) for key, wording in self.options.items() for text in (key, wording, key + wording)}
        settles = next(statements(reply), None) or normalise(re.sub(r"^\s*\(?(\w)[).] ?", r"\1", reply)) in bare
        return children if settles else [State(child.steps) for child in children]
