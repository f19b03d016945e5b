"""Parsing the expressions of Game-of-24 and evaluating them in exact fractions. No code is executed."""

import ast
import operator
import re
from collections.abc import Callable
from fractions import Fraction

LONGEST_EXPRESSION = 200

OPERATORS: dict[type[ast.operator], Callable[[Fraction, Fraction], Fraction]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
FRACTION = re.compile(r"\\[dt]?frac\{([^{}]*)\}\{([^{}]*)\}")
SPELLINGS = {
    r"\\left|\\right|\\[,;! ]": "",
    r"\\times|\\cdot|\\\*|[\u2715\u00d7\u00b7\u22c5\u2217]|(?<=[\d)]) ?[xX] ?(?=[\d(])": "*",
    r"\\div|\u00f7|divided by": "/",
    r"[\u2212\u2013\u2014]": "-",
    r"[\[{]": "(",
    r"[\]}]": ")",
    r"(?<=[\d)])(?= ?\([\d(]+ ?[-+*/])|(?<=\))(?=\d)": "*",
}
"""Patterns for other ways to write operators and brackets, each with its replacement in Python's notation."""
# This also matches operators that are not allowed, so that 2^3*1*3 is rejected as a whole and not read as 3*1*3.
FORMULA = re.compile(r"[-(\d](?:[-+*/()\d ^!%]|\.(?=\d))*")


def in_ascii(text: str) -> str:
    """Rewrite LaTeX, Unicode operators and implied multiplication in Python's notation."""
    for _ in range(3):  # fractions of four numbers are nested at most three deep
        text = FRACTION.sub(r"((\1)/(\2))", text)
    for pattern, replacement in SPELLINGS.items():
        text = re.sub(pattern, replacement, text)
    return text


def expressions(line: str) -> list[str]:
    """Return the well-formed arithmetic expressions on a line, each in canonical form."""
    found = []
    for formula in FORMULA.findall(re.sub(r"^(?:[-*]|\d+[.)]) ", "", in_ascii(line))):
        text = re.sub(r"[- (!]+$", "", formula)
        if len(text) > LONGEST_EXPRESSION or re.search(r"[\d)] *\(", text):
            continue
        try:
            tree = ast.parse(text, mode="eval").body
        except SyntaxError:
            continue
        if any(isinstance(node, ast.BinOp) for node in ast.walk(tree)):
            found.append(ast.unparse(tree))
    return found


def numbers_in(expression: str) -> list[Fraction]:
    """Return the numbers that an expression uses, in ascending order and without signs."""
    return sorted(map(Fraction, re.findall(r"\d+(?:\.\d+)?", expression)))


def value_of(expression: str) -> Fraction | None:
    """Evaluate an expression. Return None if it divides by zero, or uses anything but integers and + - * /."""

    def value(node: ast.expr) -> Fraction:
        match node:
            case ast.Constant(value=int(number)):
                return Fraction(number)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -value(operand)
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in OPERATORS:
                return OPERATORS[type(sign)](value(left), value(right))
        raise ArithmeticError

    try:
        return value(ast.parse(expression, mode="eval").body)
    except ArithmeticError:
        return None
