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
# What follows a letter in "(A), (B)", "A or B" and "(A) this and (B) that"
HEDGE = re.compile(
    r"(?:,? ?(?:or|and|/|,) ?\(?|[^.,;]{0,60} (?:or|and) \((?=.\)(?! is| are)))([A-Z])(?:\)(?! is| are)|[.,]|$)"
)
ALONE = re.compile(r"^\(([A-Z])\)\.?$")
ENDORSED = re.compile(
    r"(?:\(|[Oo]ption |[Cc]hoice |^)([A-Z])\)? is (?:the )?(?:correct|right|best|most \w+ (?:option|choice|answer))\b"
)
REJECTED = re.compile(r"\bnot \(([A-Z])\)|\b([A-Z])\)? is (?:incorrect|wrong|not)\b")
CONCLUSION = re.compile(r"\b(?:therefore|so|thus|hence|conclusion|choose|would be)\b", re.IGNORECASE)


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
    """The letter: the last one stated. Else the only one that closes the reply, is called correct, opens its
    first or last line, stands in its conclusion, or is mentioned at all.
    """
    for statement in statements(reply):
        if named := _named(statement, options):
            return named[0] if len(named) == 1 else None
    lines = lines_of(reply) or [""]
    ending = lines[-1].rpartition(". ")[2]
    openings = {letter for line in lines for letter in _named(line, options)}
    rejected = _letters(REJECTED, reply)
    for letters, ruled_out in (
        (_letters(ALONE, ending), set()),
        (_letters(ENDORSED, reply), set()),
        (openings if _named(lines[0], options) or _named(lines[-1], options) else set(), rejected),
        (_letters(MENTION, ending) if CONCLUSION.search(ending) else set(), _letters(REJECTED, ending)),
        (_letters(MENTION, reply), rejected),
    ):
        if len(letters := letters & options.keys()) == 1 and letters.isdisjoint(ruled_out):
            return letters.pop()
    return None


def _letters(pattern: re.Pattern[str], text: str) -> set[str]:
    return {match[match.lastindex or 0] for match in pattern.finditer(text)}


def _named(text: str, options: Mapping[str, str]) -> list[str]:
    """The options with which `text` begins: by letter, or else by its whole wording. Two make a hedge."""
    if (match := LETTER.match(text)) and (letter := (match[1] or match[2] or match[4]).upper()) in options:
        rest = text[match.end() :]
        if (hedge := HEDGE.match(rest)) and hedge[1] in options.keys() - {letter}:
            return [letter, hedge[1]]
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
