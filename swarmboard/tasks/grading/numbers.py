"""Reading the one number that an answer gives, whether it stands alone or in a sentence."""

import re
from decimal import Decimal, localcontext
from fractions import Fraction

from swarmboard.tasks.grading.answers import LATEX_WRAPPER
from swarmboard.tasks.grading.numerals import MAGNITUDES, from_words, without_small_print
from swarmboard.tasks.grading.wording import DOUBT, IS, PUNCTUATION, sentences

NUMBER = re.compile(
    r"(?P<sign>(?<![\w)])-)?[$\u20ac\u00a3\u00a5]?(?<![\d^_])(?<![A-Za-z])(?<!\d[.,/:])(?P<digits>"
    r"[1-9]\d{0,2}(?:(?:,\d\d(?=,))*+(?:,\d{3})++|(?: \d{3})++(?:,\d++)?)(?!\d)(?:\.\d++)?"
    r"|[1-9]\d{0,2}(?:\.\d{3})++,\d++|[1-9]\d{0,2}(?:\.\d{3}){2,}+|\d++,\d++(?![,.]\d)|\d++(?:\.\d++)?|(?<!\.)\.\d++)"
    rf"(?P<exponent>e[-+]?\d{{1,3}}\b)?(?:(?: (?P<numerator>\d++))?/(?P<denominator>[1-9]\d*+))?"
    rf"(?: ?(?P<magnitude>{'|'.join(MAGNITUDES)})s?(?![a-z]))?",
    re.IGNORECASE,
)
NOISE = {
    r"<<[^<>]*+>>": "",  # the calculator's notes in GSM8K's solutions
    r"\\[dt]?frac\{(\d+)\}\{(\d+)\}|\\[dt]?frac(\d)(\d)": r" \1\3/\2\4",
    r"(?<=\d)(?:\{,\}|,\\!|\\,)(?=\d{3})": ",",
    r"\{,\}": ",",
    r"\\approx|\u2248": "=",
    r"\^\{?\\circ\}?": "\u00b0",
    r"\\(?:times|cdot)": "*",
    r"\\[()\[\]!]|\\(?=[$%])|[`{}]|\$(?!\d)": "",
    r"\\[,; ]|~": " ",
    r"- (?=\d+/)|(?:^|(?<=is ))(?:minus|negative) (?=\d)": "-",
    r"(?<=\d) ?[*x\u00d7] ?10\^\(?(-?\d+)\)?": r"e\1",
    r"^(\d+) / (\d+)\.?$": r"\1/\2",
    r"\b_|_\b|\b(?:USD|EUR|GBP|Rs\.?)(?=\d)": "",
}
"""Patterns for markup around numbers, each with its replacement."""
ASIDE = re.compile(
    r"(?<=[\w%.]) \((?!or )[^()]*+\)|,? (?:because|since|as there|given that) .*|^(?:Since|Because|As|After) [^,]*+, "
)
"""Matches a part of a sentence that gives a reason or a remark."""
SUBORDINATE = re.compile(r"\b(?:after|before|every|leaving|not|if|when|within|during)(?: [a-z]+)? \$?$")
"""Matches the words before a number that is a circumstance of the answer, as in "after buying 4 pens"."""
PREPOSITION = re.compile(r"\b(?:in|for|per|at|on|with|by|over|from)(?: [a-z]+)? \$?$")
REFUSAL = re.compile(
    r"(?:I )?(?:can(?:no|')t (?:be )?(?:determine|say|tell)|not (?:yet )?known|no solution)", re.IGNORECASE
)
PAUSE = re.compile(r"%?(?: [^\W\d]++){0,3}(?:[,;]| -) [^\W\d]")
"""Matches the end of a clause that holds only a number and its unit."""
BOLD = re.compile(r"\*\*([^*]++)\*\*")
# Text after a number that makes it part of something else: a sum, a range, a time, a multiple, or a hedge.
CONTINUED = re.compile(
    r" ?(?:[-+*/^x\u00d7\u00f7] ?[$(]?\d|[:,.]\d|\\[a-z]|[\u03c0\u221a])|[xyn]\b| ?[-+] ?[b-z]\b"
    r"| \d| to \d|st\b|nd\b|rd\b"
    r"| (?:pi|squared|cubed|factorial|plus|minus|halves|thirds?|quarters? of|(?:four|fif|six|seven|eigh|nin|ten)ths)\b"
    r"|(?:,| and|\u6216) ?-?\d|(?: \w+)?,? \(?(?:or|oder|ou|o) (?:so\b|more\b|less\b|(?:maybe |perhaps )?-?\$?\d)"
    r"| is (?:wrong|incorrect|not)\b| (?i:bce?)\b"
)
PRECEDED = re.compile(
    r"(?:[\d)] ?[-+*/^\u00d7\u00f7] ?|\b[a-z] ?[-+] ?|\\[a-z]+ ?|[<>\u2260\u2264\u2265\u221a] ?|\d(?:,| and| to) "
    r"|\b(?:ln|log|root of|negative|than|(?:not|n't|cannot) (?:be|equal to)) ?|'t ?be ?)$"
    r"|^(?:\d+|(?i:at least|at most|over|under|above|below)) $"
)
"""Matches the text before a number that makes it part of something else."""
BARE = re.compile(r"0|[1-9][0-9]{0,99}")
"""Matches a whole number that is in plain digits already, as most labels and answers are."""
LONGEST_NUMBER = 1000
AMBIGUOUS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
"""Matches a number such as 1,234, whose mark could start the decimals or group the thousands."""
BY_DECIMAL_MARK = {
    mark: re.compile(rf"[-+\u2212]?(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+(?:[{mark}]\d+)?|\d[\d\s]*[{mark}]\d+)")
    for mark, group in (",.", ".,")
}
"""The numbers that can be written with each decimal mark. One that is not `AMBIGUOUS` shows which a file uses."""


def number_in(text: str, question: str = "", *, whole: bool = True) -> str | None:
    """Return the number that a line gives as its answer, in plain digits, or None if it gives none or hedges.

    Of several numbers, the first of these counts: the only one in bold, the one that the line opens with, the result of
    the last equation, and the first in the main clause that is not from the question.

    Args:
        text: The answer, or the last sentence of a reply.
        question: The question, whose own numbers a sentence may repeat.
        whole: Whether "042" is the number 42. If not, it is a code, and keeps its zeros.
    """
    if BARE.fullmatch(text):
        return text
    text = plain(text)
    text = shorter if NUMBER.search(shorter := ASIDE.sub("", text)) else text
    if len(bold := [span for span in BOLD.findall(text) if NUMBER.search(span)]) == 1 and text != f"**{bold[0]}**":
        before, _, after = text.partition(f"**{bold[0]}**")
        hedges = DOUBT.search(" ".join([*before.split()[-1:], *after.split()[:1]]).lower())
        return None if hedges else number_in(bold[0], question, whole=whole)
    text = text.replace("**", "").strip("*_ ")
    if len(text) > LONGEST_NUMBER or REFUSAL.match(text):
        return None
    text = text if NUMBER.search(text) else from_words(text)
    found = list(NUMBER.finditer(text))
    asked = from_words(plain(question)) if len(found) > 1 else ""
    given = {_value(match, "", whole) for match in NUMBER.finditer(asked)}

    def is_given(match: re.Match[str]) -> bool:
        return bool(given) and _value(match, "", whole) in given

    telling = (each for each in sentences(text) if not all(map(is_given, NUMBER.finditer(each))))
    text = next(telling, None) or next((each for each in sentences(text) if NUMBER.search(each)), "")
    if not (found := list(NUMBER.finditer(text))):
        return None

    def aside(match: re.Match[str]) -> tuple[bool, ...]:
        before = text[: match.start()].lower()
        is_subject = is_given(match) and not re.search(rf"\b(?:{IS}) \$?$", before)
        return bool(SUBORDINATE.search(before)), is_given(match), bool(PREPOSITION.search(before)), is_subject

    results = [match for match in found if text[: match.start()].rstrip(" $").endswith("=")]
    opens = found[0].start() == 0 and PAUSE.match(text, found[0].end())
    chosen = found[0] if opens else results[-1] if results else min(found, key=aside)
    return None if _is_doubted(text, chosen) else _value(chosen, question, whole)


def plain(text: str) -> str:
    """Remove LaTeX and typographic marks from around the numbers in a text."""
    text = text if text.isascii() else without_small_print(text.translate(PUNCTUATION))
    for _ in range(2):
        text = LATEX_WRAPPER.sub(r"\1", text.replace("{,}", ","))
    for pattern, replacement in NOISE.items():
        text = re.sub(pattern, replacement, text)
    return " ".join(text.split())


def _is_doubted(text: str, chosen: re.Match[str]) -> bool:
    """Return whether a number is only one of several guesses, is denied, or is just a part of the answer."""
    before, after = text[: chosen.start()], text[chosen.end() :]
    word_before = "".join(before.lower().split()[-1:]).replace("isn't", "not")
    is_factorial = after == "!" and not before
    return is_factorial or bool(PRECEDED.search(before) or CONTINUED.match(after) or DOUBT.fullmatch(word_before))


def _value(match: re.Match[str], question: str, whole: bool) -> str:
    """Spell a matched number in one way: no separators, a decimal point, and a fraction only if it never ends."""
    digits = match["digits"].replace(" ", "")
    if len(digits) > LONGEST_NUMBER or (not whole and re.fullmatch(r"0\d+", digits)):
        return digits
    if re.fullmatch(r"[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?", digits) and " " not in match["digits"]:
        digits = digits.replace(",", "")
    elif "," in digits or digits.count(".") > 1:
        digits = digits.replace(".", "").replace(",", ".")
    value = Fraction(f"{digits}{match['exponent'] or ''}")
    denominator = int((match["denominator"] or "1")[:LONGEST_NUMBER])
    if match["numerator"]:  # a mixed number, such as 2 1/2
        value += Fraction(int(match["numerator"][:LONGEST_NUMBER]), denominator)
    else:
        value /= denominator
    value *= -1 if match["sign"] else 1
    magnitude = (match["magnitude"] or "").lower()
    # If the question asks for a number "in millions", then "5 million" is 5.
    if magnitude and not re.search(rf"(?:in|many) {magnitude}(?!\w\w)", question, re.I):
        value *= MAGNITUDES.get(magnitude, 1)
    with localcontext(prec=4 * LONGEST_NUMBER):
        decimal = Decimal(value.numerator) / value.denominator
        return f"{decimal.normalize():f}" if Fraction(decimal) == value else str(value)
