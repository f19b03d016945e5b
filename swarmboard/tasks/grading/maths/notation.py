"""Writing a mathematical answer in one way, and estimating its value, so that equal answers vote together.

A vote is counted on the event loop, so this uses floating point alone, which no tower of powers can keep busy. It never
decides that an answer is right. That is left to `math-verify`.
"""

import cmath
import math
import re
from collections.abc import Hashable
from contextlib import suppress
from functools import lru_cache

from swarmboard.tasks.grading.equality import NO_UNIT
from swarmboard.tasks.grading.numerals import without_small_print
from swarmboard.tasks.grading.wording import PUNCTUATION

LONGEST_FORMULA = 1000
ARGUMENT = r"(?:\{(?:[^{}]|\{[^{}]*+\})*+\}|\\[a-zA-Z]++|\w)"
SPELLINGS = {
    r"(?<=\d)(?:\{,\}|\\,|,\\! ?)(?=\d{3}(?!\d))": "",
    r"(?<=\d)(?:\^\{(?:\\(?:text|mathrm)\{(?:st|nd|rd|th)\}|st|nd|rd|th)\}|(?:st|nd|rd|th)\b)": "",
    r"\*\*(?![\d(])|(?<![\w)])\*\*|`|\\?\$|(?<!\\)\\[()\[\]!]|\\(?:left|right|[bB]igg?[lr]?|displaystyle)(?![a-z])": "",
    r"(?<!\\)\\[,;: ]|\\q?quad|~": " ",
    r"\\[dtc]frac": r"\\frac",
    r"\\(?:math(?:bf|it)|boldsymbol|boxed)(?=\{)": "",
    r"\\(?:textbf|textit|mathrm|mbox|textrm)(?=\{)": r"\\text",
    r"\*\*": "^",
    r"\\(?:color|textcolor)\{\w+\}|\\underline(?=\{)|\\blacksquare|^(?:\\approx|\u2248)|[\u2600-\u27bf\ufe0f]": "",
    r"\\\\\[\d+\w\w\]": r"\\\\",
    r"(?<![a-zA-Z\\])(sin|cos|tan|cot|sec|csc|ln|log)(?![a-z])": r"\\\1",
    r"(?<![\d/^])(\d+) (\d+)/(\d+)": r"\1\\frac{\2}{\3}",
    r"\\boxed (?=\w)": "",
    r"\u00b0|\^\{\\circ\}|\\degree": r"^\\circ",
    r"\u03c0|(?<![a-zA-Z\\])pi\b": r"\\pi ",
    r"\u221e|(?<![a-zA-Z\\])inf(?:inity)?\b": r"\\infty ",
    r"\u222a": r"\\cup ",
    r"\u00b1": r"\\pm ",
    r"\u2264|<=": r"\\le ",
    r"\u2265|>=": r"\\ge ",
    r"[\u00d7\u00b7]": r"\\cdot ",
    r"(?:\u221a|(?<![a-zA-Z\\])sqrt) ?(?:\(([^()]*+)\)|\{([^{}]*+)\}|(\d++|[a-z]))": r"\\sqrt{\1\2\3}",
    r"\^\(([^()]*+)\)|\^(\d{2,}+|-\d++)": r"^{\1\2}",
    r"\\sqrt ?(\w)": r"\\sqrt{\1}",
    rf"(\\frac) ?(\w)(?= ?{ARGUMENT})": r"\1{\2}",
    rf"(\\frac{ARGUMENT}) ?(\w)": r"\1{\2}",
}
"""Patterns for markup and for other ways to write a symbol, each with its replacement in LaTeX."""
UNIT = re.compile(
    r"(?<=[\w})]) ?(?:\\text\{([a-zA-Z ./]++)\}(?:\^\{?[23]\}?)?|\^\\circ)$"
    r"|(?:(?<=[\d}])|(?<=\\pi)) ([a-z]{2,}[a-z ]*+)(?:\^[23])?$"
)
NAME = re.compile(r"(?:^|(?<=,)) ?\\?[a-zA-Z]++(?:_\{?\w++\}?| [A-Z]++|\([\w, ]++\))? ?(?:=|\\in\b)")
"""Matches what an answer is called, as in "x = 5" and "f(2) = 5"."""
TOKEN = re.compile(r"\d++(?:\.\d++)?|\.\d++|\\[a-zA-Z]++|\\[{}]|\S")
CONSTANTS = {r"\pi": math.pi, "e": math.e, "i": 1j, r"\infty": 1e300}
CLOSING = {"(": (")", "]"), "[": (")", "]"), "{": ("}",), r"\{": (r"\}",)}
DIGITS = 12
"""Two values are the same in a vote if they agree to this many significant digits."""

Value = complex | tuple["str | Value", ...]
"""A number, or the brackets and entries of a list."""


def tidy(text: str) -> str:
    """Return an answer in plain LaTeX, without Markdown, delimiters, sizing commands or a full stop."""
    text = " ".join(without_small_print(text.translate(PUNCTUATION)).split())
    for pattern, replacement in SPELLINGS.items():
        text = re.sub(pattern, replacement, text)
    text = " ".join(text.split()).strip("*_ ").rstrip(". ")
    return text.replace(",", "") if re.fullmatch(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?", text) else text


def without_unit(formula: str) -> str:
    """Remove a unit or a degree sign from the end of a formula, unless it changes the value, as "million" does."""
    unit = UNIT.search(formula[-100:])
    return formula[: -len(unit[0])] if unit and not NO_UNIT.search(unit[1] or unit[2] or "") else formula


@lru_cache(maxsize=2**16)
def value(formula: str) -> Value | None:
    """Evaluate a tidy formula, with a fixed number in place of each variable. Return None if that is not possible."""
    text = NAME.sub("", without_unit(formula))
    if text.count(r"\pm") == 1:
        members = text.removeprefix(r"\{").removesuffix(r"\}")
        text = ",".join(members.replace(r"\pm", sign) for sign in "+-")
    if len(text) <= LONGEST_FORMULA and not re.search(r"\d,\d{3}|\d \d|(?<![\\a-zA-Z])[a-zA-Z]{3}", text):
        with suppress(ArithmeticError, ValueError, TypeError, LookupError, RecursionError):
            reader = _Reader(TOKEN.findall(text))
            found = reader.entries(r"\{", r"\}")
            return None if reader.tokens else found
    return None


def vote_key(formula: str) -> Hashable:
    """Return a value that is the same for equal answers, such as 0.5 and one half."""

    def rounded(part: str | Value) -> Hashable:
        if isinstance(part, tuple):
            entries = tuple(map(rounded, part))
            return frozenset(entries) if part[0] == r"\{" else entries
        if isinstance(part, str):
            return part
        sides = (side if abs(side) > abs(part) * 10**-DIGITS else 0 for side in (part.real, part.imag))
        return " ".join(f"{side:.{DIGITS}g}" for side in sides)

    found = None if re.search(rf"\d{{{DIGITS}}}(?<!\.\d{{{DIGITS}}})", formula) else value(formula)
    return (
        re.sub(r"\\text\{([^{}]*)\}|\s", r"\1", formula.casefold()).replace(" ", "")
        if found is None
        else rounded(found)
    )


def plainly_differ(one: str, other: str) -> bool:
    """Return whether two formulas are numbers that are far apart, or are a set and a tuple."""
    first, second = value(one), value(other)
    if isinstance(first, tuple) and isinstance(second, tuple):
        return {one.strip()[:2], other.strip()[:2]} > {r"\{"} and {first[0], second[0]} == {r"\{", "("}
    if not isinstance(first, complex) or not isinstance(second, complex) or "=" in one + other:
        return False
    return not cmath.isclose(first, second, rel_tol=1e-4, abs_tol=0 if first and second else 1e-9)


class _Reader:
    """Evaluates tokens by recursive descent. Any that it does not know raise an error."""

    def __init__(self, tokens: list[str]) -> None:
        self.tokens = tokens[::-1]

    def take(self, *wanted: str) -> str:
        return self.tokens.pop() if self.tokens and self.tokens[-1] in wanted else ""

    def entries(self, opening: str, closing: str = "") -> Value:
        found = [self.sum()]
        while self.take(","):
            found.append(self.sum())
        if not (closing := closing or self.take(*CLOSING[opening])):
            raise ValueError
        return found[0] if len(found) == 1 else (opening, *found, closing)

    def sum(self) -> Value:
        total = self.product()
        while sign := self.take("+", "-"):
            total = _number(total) + _number(self.product()) * (1 if sign == "+" else -1)
        return total

    def product(self) -> Value:
        if sign := self.take("+", "-"):
            return _number(self.product()) * (1 if sign == "+" else -1)
        total = self.power()
        while self.tokens and self.tokens[-1] not in ("+", "-", ",", ")", "]", "}", r"\}"):
            divides, _ = self.take("/", r"\div"), self.take("*", r"\cdot", r"\times")
            total = _number(total) * _number(self.power()) ** (-1 if divides else 1)
        return total

    def power(self) -> Value:
        base = self.atom()
        return _number(base) ** _number(self.power()) if self.take("^") else base

    def atom(self) -> Value:
        token = self.tokens.pop()
        if token in CLOSING:
            return self.entries(token)
        if token == r"\frac":
            return _number(self.atom()) / _number(self.atom())
        if token == r"\sqrt":
            degree = _number(self.atom()) if self.tokens[-1] == "[" else 2
            radicand = _number(self.atom()).real
            return complex(math.pow(radicand, 1 / degree.real))
        if token in CONSTANTS or token.isalpha():
            return complex(CONSTANTS.get(token) or 1 + math.log(ord(token.lower())) * 1000 % 1)
        mixed = re.match(r"\\frac\{\d+\}\{\d+\}", "".join(self.tokens[:-8:-1])) and token.isdigit()
        return float(token) + (_number(self.atom()) if mixed else 0j)


def _number(part: Value) -> complex:
    if isinstance(part, tuple) or not cmath.isfinite(part):
        raise TypeError
    return part
