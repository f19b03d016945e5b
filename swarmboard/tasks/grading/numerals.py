"""Turning numbers that are written in words, or in small print such as "½", into plain digits."""

import re
import unicodedata

MAGNITUDES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12, "dozen": 12}
MAGNITUDES |= {"k": 10**3, "\u4e07": 10**4, "\u4ebf": 10**8}
UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
)
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
VALUES = {name: n for n, name in enumerate(UNITS.split())} | {name: 10 * n for n, name in enumerate(TENS.split(), 2)}
WORD = rf"(?:{'|'.join(VALUES)})\b"
IN_WORDS = re.compile(
    rf"\b{WORD}(?:[- ](?:{WORD}|(?:hundred|thousand)\b(?: and(?= {WORD}))?))*+"
    r"(?P<half> and a half|[- ]half)?(?!-| quarter)",
    re.IGNORECASE | re.ASCII,
)
SMALL_PRINT = {"^": "[\u00b2\u00b3\u00b9\u2070-\u207b]+", "_": "[\u2080-\u2089]+", " ": "[\u00bc-\u00be\u2150-\u215e]"}
"""Powers, indices and fractions, each by the mark that goes before its plain form."""


def from_words(text: str) -> str:
    """Write English numbers below a million in digits. "One" is as often a pronoun, so it counts only at the start."""

    def digits(match: re.Match[str]) -> str:
        thousands = rest = 0
        for word in re.findall(r"[a-z]+", match[0].lower()):
            if word == "thousand":
                thousands, rest = 1000 * rest, 0
            else:
                rest = 100 * rest % 10**6 if word == "hundred" else rest + VALUES.get(word, 0)
        if match["half"]:
            return f"{thousands + rest}{' 1/2' if 'and' in match['half'].lower() else '/2'}"
        return match[0] if match[0].lower() == "one" and match.start() else str(thousands + rest)

    return IN_WORDS.sub(digits, text)


def without_small_print(text: str) -> str:
    """Write "x⁴" as "x^4", "52₈" as "52_8" and "2½" as "2 1/2"."""
    for mark, pattern in SMALL_PRINT.items():
        text = re.sub(pattern, lambda small: mark + unicodedata.normalize("NFKC", small[0]), text)  # noqa: B023
    return text.replace("\u2044", "/").replace("\u2212", "-")
