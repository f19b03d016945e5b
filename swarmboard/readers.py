"""Reading verdicts, ratings and JSON from replies, as models write them. `swarmboard.thoughts` makes these public."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

MARKUP = re.compile(r"\\(?:boxed|text\w*|mathbf|mathrm)|\\[()\[\]]|(?<!\*)\*(?!\*)|[_`#$\"{}\[\]]|[^\x00-\u2014]")
WORD = r"(?:very |highly )?(not )?(sure|likely|impossible)"
SIGNS = (
    re.compile(rf"\b(?:verdict|answer|conclusion|assessment|judge?ment|rating)\**(?: is:?|:)[\s*]*{WORD}\b"),
    re.compile(rf"(?:^|[.:!?\n\u2014]) *\**{WORD}\** *(?:[.\n]|!?$)"),
    re.compile(rf"\*\*{WORD}\*\*"),
    re.compile(rf"^{WORD}(?: *[-,:;!(\u2013\u2014]| correct| to )"),
    re.compile(rf"\b{WORD}\b"),
)
"""The ways to give a verdict, the plainest first: under a label, as a sentence, in bold, first, or anywhere."""
SYNONYMS = {
    r"sure(?:, |/)likely(?:,? or |, |/)impossible|\b(?:make|makes|made|making|be) sure|, i'm sure|rather than \w+": "",
    r"(?:\bnot|n't) (?:[\w%]+ ){0,2}?(?=(?:sure|likely|possible|impossible)\b)": " not ",
    r"not (?:possible|likely)|unlikely|improbable|no way (?:to|of)|cannot be (?:reached|made)": "impossible",
    r"(?s)^sure(?: thing)?[,.!](?=\s+(?:let|here|i can|i'll|happy)\b|\s.*\b(?:it's|it is|there's) impossible)": "",
}
"""Other wordings of a verdict, and what only looks like one: the choices echoed, or "sure" as mere politeness."""

APPROVAL = r"(AGREE|ACCEPT|DISAGREE|REJECT)(?:E?D)?\b"
ALONE = re.compile(rf"(?:^|[.:!?] )(?:I )?{APPROVAL} *(?:$|[-.!:\u2013\u2014])", re.MULTILINE | re.IGNORECASE)
NEGATION = r"((?i:not|no \w+ to|nothing to|n['\u2019]t) (?:\w+ ){0,3})?\b"
RESERVATION = re.compile(r"\b(?:but|if|partially|partly|wrong|incorrect|error|only)\b", re.IGNORECASE)
IS_RIGHT = re.compile(r"(?:^|[.!?] )The (?:attempt|solution|answer) is (?:correct|right)\.?\s*$")

SCORE = r"[1-5](?:\.\d)?"
SCORES = rf"((?:(?:agent \d+: )?{SCORE}(?:/5)?\b[,; ]*)+)"
RATINGS = re.compile(rf"^[^\w\n]*(?:my )?ratings?[*_]*:[\s*_`]{{0,20}}\[*{SCORES}(?:\]+[*`.]*|[*`.]*$)", re.I | re.M)
RATED = re.compile(
    rf"^[^\w\n]*(?:agent|reply) (\d\d?)[^\w\n]{{1,9}}(?:(?:rating|score)[^\w\n]{{1,9}})?({SCORE})"
    r"(?: ?/ ?5|\** out of 5|[^\w\n]*$|\** +[-(\u2013\u2014]).*",
    re.IGNORECASE | re.MULTILINE,
)
IN_A_SENTENCE = re.compile(rf"\b(?:ratings|scores)(?: are:?|:)[ *`]*\[+{SCORES}\]+", re.IGNORECASE)
"""Ratings within a sentence. `RATINGS` finds one line that rates all replies, and `RATED` a line that rates one."""
NUMBERS = r"(\d\d?\b(?:(?:[,&*\s]|and|agent|reply){1,20}\d\d?\b)*)"
BEST = (
    re.compile(rf"^[^\w\n]*(?:the )?(?:best|top)\b[\w ]{{0,20}}[*_]*:[^\d]{{0,20}}{NUMBERS}", re.I | re.M),
    re.compile(r"\[([\d, ]{1,400})\]\W{0,20}$"),
    re.compile(rf"\b(?:best|top)\b(?: \d+ [a-z]+ (?:are|is))?(?:(?!because)[^\d.]){{0,60}}{NUMBERS}", re.IGNORECASE),
)
"""The ways to name the best replies, the plainest first: under a label, as a closing list, or in a sentence."""

OBJECT = re.compile(r'\{\s*"')
MOST_OBJECTS = 20
"""The most places in one reply at which `json_objects` tries to read an object."""
# Models write LaTeX into JSON strings with single backslashes, which JSON would refuse or read as control characters.
LATEX = re.compile(
    r'(\\\\)|\\(?=[^"/bfnrtu]|(?:boxed|begin|frac|neq|right|times|text|theta)(?![a-z])|u(?![0-9a-fA-F]{4}))'
)


def read_verdict(reply: str) -> str:
    """Read "sure", "likely" or "impossible" from a reply.

    A verdict after a label such as "Verdict:" counts first, then one that is a sentence by itself, then one in bold or
    at the start, and then any other. Among equals, the last counts. "Unlikely" is read as "impossible". If there is no
    verdict, or only one such as "not sure", the result is the neutral "likely".

    Args:
        reply: The model's reply to a value prompt.

    Example:
        >>> read_verdict("It looked likely at first, but no word fits. Impossible.")
        'impossible'
    """
    text = MARKUP.sub("", reply.lower().replace("\u2019", "'"))
    for wording, meaning in SYNONYMS.items():
        text = re.sub(" +", " ", re.sub(wording, meaning, text.strip()))
    negated, verdict = next((found[-1] for sign in SIGNS if (found := sign.findall(text.strip()))), ("", "likely"))
    return "likely" if negated else str(verdict)


def approves(reply: str) -> bool:
    """Say whether a review or an evaluation approves of the attempt.

    A verdict in capitals that ends the reply decides, or else the last that stands alone, or else the last in capitals.
    One in running text approves only if the reply has no reservation. A reply without a verdict does not approve,
    unless it ends by calling the attempt right.

    Args:
        reply: The reply to a prompt that asks for AGREE or DISAGREE, or for ACCEPT or REJECT.

    Example:
        >>> approves("The sum is right. **Accept**"), approves("I do not agree.")
        (True, False)
    """
    text = re.sub(r"\\(?:boxed|text\w*)|[*_`#${}]", "", reply)
    closing = re.findall(rf"{NEGATION}{APPROVAL}[\s.!]*\Z", text)
    alone = [("", word) for word in ALONE.findall(text)]
    if found := closing or alone or re.findall(rf"{NEGATION}{APPROVAL}(?! if| is not| isn.t)", text):
        return _is_positive(*found[-1])
    if found := re.findall(NEGATION + APPROVAL, text, re.IGNORECASE):
        return all(_is_positive(*each) for each in found) and not RESERVATION.search(text)
    return bool(IS_RIGHT.search(text))


def _is_positive(negation: str, verdict: str) -> bool:
    return (verdict.lower() in ("agree", "accept")) != bool(negation)


def read_ratings(reply: str, count: int) -> tuple[list[float], str]:
    """Read a reply's ratings, from 1 to 5, of some numbered replies.

    Args:
        reply: The reply to a prompt that asks for a line such as "Ratings: [5, 1, 3]".
        count: The number of replies that were to be rated.

    Returns:
        A rating for each, or none at all, and the reply without its ratings, which might be mistaken for its answer.

    Example:
        >>> read_ratings("**Ratings:** [5, 1]\\nAnswer: 42", 2)[0]
        [5.0, 1.0]
    """
    for way in (RATINGS, IN_A_SENTENCE):
        if (found := way.search(reply)) and len(scores := _listed(found[1])) == count:
            return scores, reply[: found.start()] + reply[found.end() :]
    lines = {int(number): float(score) for number, score in reversed(RATED.findall(reply))}
    if sorted(lines) == [*range(1, count + 1)]:
        return [lines[number] for number in sorted(lines)], RATED.sub("", reply)
    return [], RATINGS.sub("", reply, count=1)


def _listed(scores: str) -> list[float]:
    return list(map(float, re.findall(SCORE, re.sub(r"/5|\d+: ", "", scores))))


def read_best(reply: str, count: int, wanted: int) -> list[int]:
    """Read which of some numbered replies a ranker calls the best. Return none unless it names enough of them.

    Args:
        reply: The reply to a prompt that asks for a last line such as "Best: [1, 3]".
        count: The number of replies to choose among. They are numbered from 1.
        wanted: How many it was to choose.

    Example:
        >>> read_best("The best two are agents 3 and 1.", 4, 2)
        [3, 1]
    """
    for listed in reversed(next(filter(None, (way.findall(reply) for way in BEST)), [])):
        numbers = list(dict.fromkeys(map(int, re.findall(r"\d+", listed))))
        if len(numbers) >= wanted and all(0 < number <= count for number in numbers):
            return numbers[:wanted]
    return []


def json_objects(reply: str) -> Iterator[dict[str, Any]]:
    """Yield the JSON objects in a reply, in the order in which they begin, and ignore any text around them.

    Args:
        reply: The reply to a prompt that asks for JSON. Not every server can force a model to write nothing else.

    Example:
        >>> list(json_objects('Here it is: {"answer": "42",}'))
        [{'answer': '42'}]
    """
    text = LATEX.sub(r"\\\\", reply)
    for start in islice(OBJECT.finditer(text), MOST_OBJECTS):
        candidate = re.sub(r'(?<="),(?=\s*\}\s*(?:```|$))', "", text[start.start() :])  # a comma after the last value
        with suppress(ValueError, RecursionError):
            yield json.JSONDecoder(strict=False).raw_decode(candidate)[0]
