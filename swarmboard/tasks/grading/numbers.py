"""Reading the one number that an answer gives, whether it stands alone or in a sentence."""

import re
from decimal import Decimal, localcontext
from fractions import Fraction

from swarmboard.tasks.grading.answers import LATEX_WRAPPER
from swarmboard.tasks.grading.wording import DOUBT, PUNCTUATION, sentences

MAGNITUDES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12, "dozen": 12}
NAMES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
SPELT = {name: n for n, name in enumerate(NAMES.split())} | {name: 10 * n for n, name in enumerate(TENS.split(), 2)}
SPELT_NUMBER = re.compile(
    rf"\b(?:({TENS.replace(' ', '|')})[- ](?=(?:{'|'.join(NAMES.split()[1:10])})\b))?({'|'.join(SPELT)})\b(?!-)", re.I
)
NUMBER = re.compile(
    r"(?P<sign>(?<![\w)])-)?[$\u20ac\u00a3\u00a5]?(?<![\d^_])(?<![A-Za-z])(?<!\d[.,/:])(?P<digits>"
    r"[1-9]\d{0,2}(?:(?:,\d{3})++|(?: \d{3})++(?:,\d++)?)(?!\d)(?:\.\d++)?|[1-9]\d{0,2}(?:\.\d{3})++,\d++"
    r"|[1-9]\d{0,2}(?:\.\d{3}){2,}+|\d++,\d++(?![,.]\d)|\d++(?:\.\d++)?|(?<!\.)\.\d++)"
    rf"(?P<exponent>e[-+]?\d{{1,3}}\b)?(?:/(?P<denominator>[1-9]\d*+))?(?: (?P<magnitude>{'|'.join(MAGNITUDES)})s?\b)?",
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
    r"- (?=\d+/)": "-",
}
"""Patterns for markup around numbers, each with its replacement."""
ASIDE = re.compile(
    r"(?<=[\w%.]) \([^()]*+\)|,? (?:because|since|as there|given that) .*|^(?:Since|Because|As) [^,]*+, "
)
PAUSE = re.compile(r"%?(?: [^\W\d]++){0,3}(?:[,;]| -) [^\W\d]")
"""Matches the end of a clause that holds only a number and its unit."""
BOLD = re.compile(r"\*\*([^*]++)\*\*")
# Text after a number that makes it part of something else: a sum, a range, a time, a multiple, or a hedge.
CONTINUED = re.compile(
    r" ?(?:[-+*/^x\u00d7\u00f7] ?[$(]?\d|[:,.]\d|\\[a-z]|[\u03c0\u221a])|[kxyn]\b| \d| to \d|st\b|nd\b|rd\b"
    r"| (?:pi|squared|cubed|factorial|plus|minus|halves|thirds?|quarters? of|(?:four|fif|six|seven|eigh|nin|ten)ths)\b"
    r"|(?: \w+)?,? (?:or|oder|ou) (?:so\b|more\b|less\b|(?:maybe |perhaps )?-?\$?\d)| is (?:wrong|incorrect|not)\b"
    r"| (?i:bce?)\b"
)
PRECEDED = re.compile(
    r"(?:[\d)] ?[-+*/^\u00d7\u00f7] ?|\\[a-z]+ ?|\u221a|between \S+ and |\d to |^\d+,? |negative | than )$"
    r"|^(?i:at least|at most|over|under|above|below) $"
)
"""Matches the text before a number that makes it part of something else."""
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
    the last equation, and the only one that is not from the question. Otherwise the last one does.

    Args:
        text: The answer, or the last sentence of a reply.
        question: The question, whose own numbers a sentence may repeat.
        whole: Whether "042" is the number 42. If not, it is a code, and keeps its zeros.
    """
    text = ASIDE.sub("", plain(text)) if NUMBER.search(ASIDE.sub("", plain(text))) else plain(text)
    if len(bold := [span for span in BOLD.findall(text) if NUMBER.search(span)]) == 1 and text != f"**{bold[0]}**":
        before, _, after = text.partition(f"**{bold[0]}**")
        hedges = DOUBT.search(" ".join([*before.split()[-1:], *after.split()[:1]]).lower())
        return None if hedges else number_in(bold[0], question, whole=whole)
    text = text.replace("**", "").strip("*_ ")
    text = next((each for each in sentences(text) if NUMBER.search(each)), None) or _in_digits(text)
    found = list(NUMBER.finditer(text))
    if not found or len(text) > LONGEST_NUMBER:
        return None
    given = {_value(match, "", whole) for match in NUMBER.finditer(plain(question))} if len(found) > 1 else set()
    new = [match for match in found if _value(match, "", whole) not in given] or found
    results = [match for match in found if text[: match.start()].rstrip(" $").endswith("=")]
    opens = found[0].start() == 0 and (PAUSE.match(text, found[0].end()) or (found[0] in new and not results))
    chosen = found[0] if opens else (results or new)[-1]
    return None if _is_doubted(text, chosen) else _value(chosen, question, whole)


def plain(text: str) -> str:
    """Remove LaTeX and typographic marks from around the numbers in a text."""
    text = text if text.isascii() else text.translate(PUNCTUATION)
    for _ in range(2):
        text = LATEX_WRAPPER.sub(r"\1", text.replace("{,}", ","))
    for pattern, replacement in NOISE.items():
        text = re.sub(pattern, replacement, text)
    return " ".join(text.split())


def _in_digits(text: str) -> str:
    """Write the numbers below a hundred in digits. "One" is as often a pronoun, so it counts only as the first word."""

    def digits(match: re.Match[str]) -> str:
        value = sum(SPELT[word.lower()] for word in match.groups() if word)
        return match[0] if value == 1 and match.start() else str(value)

    return SPELT_NUMBER.sub(digits, text)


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
    if re.fullmatch(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", digits) and " " not in match["digits"]:
        digits = digits.replace(",", "")
    elif "," in digits or digits.count(".") > 1:
        digits = digits.replace(".", "").replace(",", ".")
    value = Fraction(f"{match['sign'] or ''}{digits}{match['exponent'] or ''}")
    value /= int((match["denominator"] or "1")[:LONGEST_NUMBER])
    if (magnitude := (match["magnitude"] or "").lower()) and not re.search(rf"(?:in|many) {magnitude}", question, re.I):
        value *= MAGNITUDES[magnitude]
    with localcontext(prec=4 * LONGEST_NUMBER):
        decimal = Decimal(value.numerator) / value.denominator
        return f"{decimal.normalize():f}" if Fraction(decimal) == value else str(value)
