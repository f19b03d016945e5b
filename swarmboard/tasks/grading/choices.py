"""Multiple-choice questions, and extracting the letter of the option that a reply chooses."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count, islice, product
from string import ascii_uppercase

from swarmboard.tasks.grading.answers import (
    QuestionProblem,
    is_cut_off,
    lines_of,
    normalise,
    statements,
    states_finally,
    without_afterthoughts,
    without_markup,
)
from swarmboard.tasks.grading.wording import DOUBT, IS, UNSPACED_IS, sentences

KEY = "[A-Z]{1,3}"
"""An option's letter. After Z they go on as a spreadsheet's columns do, with AA and AB."""
LETTER = re.compile(
    r"(?:#+ |[->\u2022] |[^\w\s(\[<\"'\\.-]+ ?)?"
    r"(?:(?:la |a |die )?(?:opci[oó]n |letra )|la |(?:option|choice|letter|answer):? "
    r"|\u9009\u9879)?[\"']?"
    rf"(?:[(\[<](?P<bracketed>{KEY})[)\]>]|(?P<closed>{KEY})(?=[).:,!\"'](?:\W|$)|$)"
    rf"|(?-i:(?P<bare>{KEY}))(?=[ (;]|[^\x00-\u024f]))",
    re.IGNORECASE,
)
# Text after a bare capital that shows it to be an option's letter, and not a word as in "A temple".
AFTER_LETTER = re.compile(r" [^\w=]|[(;]|[^\x00-\u024f]| (?:because|since|as|which|given|is|does)(?:n't)?\b")
# Text after a letter that names a second option, as in "(A), (B)", "A or B" and "(A) this and (B) that".
HEDGE = re.compile(
    rf"(?:,? ?\(?(?:or|and|oder|ou|o|[&/,\u6216\u548c]) ?(?:maybe |perhaps )?\(?|[^.,;]{{0,60}} (?:or|and) \((?=.\)))"
    rf"({KEY})(?:\)(?! is| are(?! both))|[.,]|$)"
)
DISMISSED = (
    r"\)?,? (?:(?:is|was|seems|looks|would be|must be) (?:\w+ly |also )?(?:incorrect|wrong|tempting|ruled out|out\b)"
    r"|(?:is not|isn't|can ?not be|can't be) (?:the )?(?:correct|right|it|answer|true)"
    r"|(?:can|should|must) be (?:eliminated|ruled out|excluded|rejected))"
)
"""Matches the words after a letter that rule its option out."""
MENTION = re.compile(
    rf"(?<![\w)])\(({KEY})\)|(?<![^\s*])(?<![,|=+*/] )({KEY})\)|\b(?:[Oo]ption|[Cc]hoice) ({KEY})\b"
    rf"|(?<=[^\x00-\u024f])\(({KEY})\)"
)
# A letter that completes a clause, as in "the false statement is C." and "I would go with (C)".
NAMED = re.compile(
    rf"(?:\b(?i:{IS}|choose|pick|select|go with|it's|corresponds to|therefore|so|but)\b[:,]? "
    rf"|(?:{UNSPACED_IS}):? ?|\w ?: )(?:option |choice )?\"?"
    rf"(?:\(({KEY})\)|({KEY})(?=[.),:!\"](?!\w)| ?\(|$|[^\x00-\u024f]))"
)
ENDORSED = re.compile(
    rf"(?:\(|[Oo]ption |[Cc]hoice |^|[,;.] |\b(?:so|but|thus|only) )({KEY})\)? is (?:the )?"
    r"(?:correct|right|best|answer|most \w+ (?:option|choice|answer))\b"
    rf"|^\W*({KEY})[).].*(?:\u2705|[:-] [Cc]orrect\.?)$",
    re.MULTILINE,
)
REJECTED = re.compile(rf"\bnot \(({KEY})\)|\b({KEY})(?:\)? is not\b|{DISMISSED})")
ALONE = re.compile(rf"^(?:#+ )?(?i:option |choice )?[(\[]?({KEY})[)\]]?[.!]?$|\. \(({KEY})\)\.?$")
CONCLUSION = re.compile(r"\b(?:therefore|so|thus|hence|conclusion|choose|would be|closest|in short|overall)\b", re.I)
DISOWNED = re.compile(r"distractor|wrong choice|(?:n't|not) think")
CORRECTION = re.compile(r"\b(?:wrong|wait|actually|but|not|rather|instead)\b|n't\b|^[^.]*, so ", re.IGNORECASE)
NO_CHOICE = re.compile(r"\bcan(?:no|')t (?:provide|answer|select|determine)|\bno correct|\bnot (?:among|one of|in) the")


@dataclass(frozen=True)
class ChoiceProblem(QuestionProblem):
    """A multiple-choice question, whose answer is the letter of one option."""

    options: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The wording of each option by its letter. The question's text must list them too."""
    form: str = "the letter of one option"

    def answer(self, reply: str) -> str | None:
        return _remembered_choice(reply, tuple(self.options.items()), is_cut_off(reply))

    def contradict(self, reply: str) -> str | None:
        """State the option after the one that the reply chooses. After the last option comes the first."""
        letters, chosen = list(self.options), self.answer(reply)
        return f"Answer: {letters[(letters.index(chosen) + 1) % len(letters)]}" if chosen in letters else None

    def settles(self, reply: str) -> bool:
        """Return whether a step states an option as the answer, or is only an option. Discussing one is not enough."""
        bare = {normalise(text) for key, wording in self.options.items() for text in (key, wording, key + wording)}
        read = _stated if states_finally(reply) else _by_its_letter
        stated = any(read(statement, self.options) for statement, *_ in statements(reply))
        return stated or normalise(re.sub(r"^\(?(\w)[).] ?", r"\1", " ".join(lines_of(reply)))) in bare


def lettered(wordings: Sequence[str]) -> dict[str, str]:
    """Give each option its letter."""
    letters = ("".join(each) for length in count(1) for each in product(ascii_uppercase, repeat=length))
    return dict(zip(islice(letters, len(wordings)), wordings, strict=True))


def with_options(question: str, options: Mapping[str, str]) -> str:
    """Return a question with its options listed below it."""
    return "\n".join([question.strip(), *(f"({letter}) {wording}" for letter, wording in options.items())])


def choice(reply: str, options: Mapping[str, str]) -> str | None:
    """Return the letter of the option that a reply chooses, or None if it chooses none or hedges.

    The last statement of an answer that names an option decides. Without one, the first of the `_signs` that points at
    exactly one option does.
    """
    for statement, *others in statements(reply):
        begins_review = _named(statement, options) == ["A"] and others and _named(others[0], options) == ["B"]
        if not begins_review and (named := _stated(statement, options)):
            return named[0] if len(named) == 1 else None
    signs = (letters & options.keys() for letters in _signs(reply, options))
    return next((letters.pop() for letters in signs if len(letters) == 1), None)


@lru_cache(maxsize=4096)  # a swarm reads a reply several times in each graph that it tries
def _remembered_choice(reply: str, options: tuple[tuple[str, str], ...], cut_off: bool) -> str | None:
    """Read the choice. `cut_off` is only a cache key, since a truncated reply equals a whole one of the same text."""
    return choice(reply, dict(options))


def _signs(reply: str, options: Mapping[str, str]) -> Iterator[set[str]]:
    """Yield the options that a reply seems to choose without stating an answer, by the surest sign first."""
    lines = without_afterthoughts(lines_of(reply)) or [""]
    opened = [_named(line, options) for line in lines]
    openings, rejected = {letter for named in opened for letter in named}, _letters(REJECTED, reply)
    finished, closing = not is_cut_off(reply), sentences(lines[-1])

    def unless_rejected(letters: set[str], text: str = reply) -> set[str]:
        return letters if letters.isdisjoint(rejected if text is reply else _letters(REJECTED, text)) else set()

    yield _letters(ALONE, lines[-1]) if finished else set()
    # A line such as "The false statement is:" announces the option below it, unless a list of options follows.
    last = max((at for at, named in enumerate(opened) if named), default=0)
    is_announced = last and lines[last - 1].endswith(":") and not _named(sentences(lines[last - 1])[-1], options)
    if is_announced and (finished or last < len(lines) - 1):
        yield unless_rejected(set(opened[last]), lines[last])
    yield _letters(ENDORSED, "\n".join(lines))
    if opened[0] or (opened[-1] and finished):
        yield unless_rejected(openings)
    # The answer may come first, and be followed by why the other options are wrong.
    first = set(opened[0]) or _concluded(sentences(lines[0])[0], options)
    others = [letter for named in opened[1:] for letter in named]
    is_review = opened[0] == ["A"] and others[:1] == ["B"] and len(lines[0]) > len(options.get("A", "")) + len("(A) .")
    if others and first.isdisjoint(others) and not is_review and (first != {"A"} or not opened[1]):
        yield unless_rejected(first, lines[0])
    if not finished:
        return
    if opened[-1] and opened[-1] in opened[:-1]:  # it has reviewed the options, and now repeats one
        yield unless_rejected(set(opened[-1]), lines[-1])
    if not opened[-1] and not DISOWNED.search(closing[-1]):
        yield unless_rejected(_concluded(closing[-1], options), closing[-1])
        yield unless_rejected(_concluded(" ".join(closing[-2:]), options, after=CONCLUSION))
    if len(lines) == 1 and not DISOWNED.search(lines[0]):
        yield unless_rejected(_concluded(" ".join(closing[:2]), options))
    if not NO_CHOICE.search(closing[-1]) and not DISOWNED.search(closing[-1]):
        yield unless_rejected(_letters(MENTION, reply))
    concludes = CONCLUSION.match(closing[-1]) and closing[-1].endswith(".")
    if not openings and (concludes or len(lines) == len(closing) == 1):
        yield _quoted(closing[-1], options)


def _concluded(sentence: str, options: Mapping[str, str], after: re.Pattern[str] | None = None) -> set[str]:
    """Return the options that a closing sentence points at by their letters, if it has the words `after`."""
    if after and not after.search(sentence):
        return set()
    named = [match for match in NAMED.finditer(sentence) if match[match.lastindex or 0] in options]
    if len(named) == 1:
        return set(_named(sentence[named[0].start(named[0].lastindex or 0) - bool(named[0][1]) :], options))
    in_full = {letter for letter, wording in options.items() if wording and f" {letter}. {wording}" in sentence}
    return in_full | (_letters(MENTION, sentence) if CONCLUSION.search(sentence) else set())


def _stated(text: str, options: Mapping[str, str]) -> list[str]:
    """Return the option that the text after a marker such as "Answer:" names. A hedge gives two."""
    named, match = _named(text, options), LETTER.match(text)
    rest = text[match.end() :] if match else text
    if len(named) < 2 and not (named and _spells_out(text, named[0], options)):
        is_dismissed = match and re.match(DISMISSED, rest)
        instead = (_letters(NAMED, rest) | _letters(ENDORSED, rest)) & options.keys() - set(named)
        if is_dismissed or (instead and CORRECTION.search(rest)):
            return sorted(instead - _letters(REJECTED, rest)) or ([] if is_dismissed else named)
    if named or DOUBT.search(text.lower()) or _letters(REJECTED, text):
        return named
    found = _concluded(sentence := sentences(text)[0], options) & options.keys() or _quoted(sentence, options)
    return list(found) if len(found) == 1 else []


def _by_its_letter(text: str, options: Mapping[str, str]) -> list[str]:
    return _stated(text, options) if _named(text, options) else []


def _letters(pattern: re.Pattern[str], text: str) -> set[str]:
    return {match[match.lastindex or 0] for match in pattern.finditer(text)}


def _named(text: str, options: Mapping[str, str]) -> list[str]:
    """Return the option that the text begins with by its letter, or equals in its wording. A hedge gives two."""
    if (match := LETTER.match(text)) and (letter := match[match.lastindex or 0].upper()) in options:
        rest = text[match.end() :]
        if (hedge := HEDGE.match(rest)) and hedge[1] in options.keys() - {letter}:
            return [letter, hedge[1]]
        if not match["bare"] or AFTER_LETTER.match(rest) or normalise(rest) == normalise(options[letter]):
            return [letter]
    plain = normalise(text)
    return [letter for letter, wording in options.items() if plain and _plain(wording) == plain][:1]


def _spells_out(text: str, letter: str, options: Mapping[str, str]) -> bool:
    return bool(options[letter]) and normalise(text).endswith(_plain(options[letter]))


def _quoted(sentence: str, options: Mapping[str, str]) -> set[str]:
    """Return the options whose whole wording is in a sentence that denies nothing, apart from those within others."""
    text = normalise(sentence)
    found = {
        letter: plain
        for letter, wording in options.items()
        if len(plain := _plain(wording)) > 1 or plain.isdigit()
        if plain in text and re.search(rf"(?<![\w/-])(?<!\d[.,]){re.escape(plain)}(?![\w/%-]|[.,]\d)", text)
    }
    longest = max(found.values(), key=len, default="")
    if DOUBT.search(text.replace(longest, "")):
        return set()
    return {letter for letter, plain in found.items() if plain == longest or plain not in longest}


@lru_cache(maxsize=1024)
def _plain(wording: str) -> str:
    return normalise(without_markup(wording))
