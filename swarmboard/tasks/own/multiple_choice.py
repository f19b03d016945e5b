"""Finding the options of multiple-choice questions in a user's file, and the option that each label names."""

import re
from collections.abc import Callable, Mapping, Sequence
from string import ascii_lowercase
from typing import Any, NamedTuple

from swarmboard.harness.errors import BadInput
from swarmboard.harness.util.hashing import digest
from swarmboard.tasks.grading.choices import lettered
from swarmboard.tasks.own.cells import text_of
from swarmboard.tasks.own.columns import LabelKind, spelling
from swarmboard.tasks.own.labels import as_structure

OPTION_COLUMN = re.compile(r"(option|choice|opt?|answer|ans|ending|sol|)\(?([a-z]|\d+)[).]?")
WRONG_COLUMN = re.compile(r"(?:incorrect|wrong)(?:answer|option)?\d*|distractor\d*")
MARK = r"(?:^|(?<=[\s,;|]))(?:\({0}\)|{0} ?\)|{0}[.:](?=\s))\s*"
"""Matches the letter before an option, as in "(A) ", "A) " and "A. "."""


class Options(NamedTuple):
    """The options of one question."""

    wordings: dict[str, str]
    """The wording of each by the letter that it is shown with."""
    keys: dict[str, str]
    """That letter by the key that the file gives the option, in lower case."""


def option_columns(names: Sequence[str]) -> list[str]:
    """Return the columns that hold one option each, such as A, B and C, or option_1 and option_2, in their order."""
    families: dict[str, dict[str, str]] = {}
    for name in names:
        if match := OPTION_COLUMN.fullmatch(spelling(name)):
            families.setdefault(match[1], {})[match[2]] = name
    runs = []
    for family in families.values():
        for keys in (ascii_lowercase, map(str, range(len(family))), map(str, range(1, len(family) + 1))):
            run = [family.get(key, "") for key in keys]
            runs.append(run[: [*run, ""].index("")])
    longest = max(runs, key=len, default=[])
    return longest if len(longest) > 1 else []


def wrong_answer_columns(names: Sequence[str]) -> list[str]:
    """Return the columns that hold one wrong option each, beside a label that is the right one's wording."""
    return [name for name in names if WRONG_COLUMN.fullmatch(spelling(name))]


def from_wordings(wordings: Sequence[Any], keys: Sequence[Any] = ()) -> Options:
    """Letter the options of one question. An empty one is left out, and the others keep their letters."""
    options = lettered([text_of(each) or "" for each in wordings])
    marks = {letter: re.match(MARK.format(f"(?i:{letter})"), wording) for letter, wording in options.items() if wording}
    if all(mark and mark.end() < len(mark.string) for mark in marks.values()):  # they came with their letters
        options |= {letter: mark.string[mark.end() :] for letter, mark in marks.items() if mark}
    own = {str(key).strip().lower(): letter for key, letter in zip(keys, options, strict=False)}
    return Options({letter: wording for letter, wording in options.items() if wording}, own)


def shuffled(question: str, wordings: Sequence[Any]) -> Options:
    """Letter options in an order that is fixed by the question, and that says nothing about which is right."""
    return from_wordings(sorted(filter(None, map(text_of, wordings)), key=lambda wording: digest(question, wording)))


def from_cells(cells: Sequence[Any]) -> list[Options]:
    """Read the options of every question from a column that lists them."""
    texts = [cell for cell in cells if isinstance(cell, str) and as_structure(cell) is None]
    # Commas also occur within options, so they separate only if they give every question as many.
    separators = ["\n", "|", ";", *[","] * (len({text.count(",") for text in texts}) == 1)]
    return [_from_cell(cell, separators) for cell in cells]


def _from_cell(cell: Any, separators: Sequence[str]) -> Options:
    match as_structure(cell):
        case {"text": wordings, "label": keys}:
            return from_wordings(list(as_structure(wordings) or ()), list(as_structure(keys) or ()))
        case dict() as by_key:
            return from_wordings(list(by_key.values()), list(by_key))
        case [{"text": _}, *_] as entries if all(isinstance(each, Mapping) for each in entries):
            return from_wordings([each.get("text") for each in entries], [each.get("label") for each in entries])
        case list() as wordings:
            return from_wordings(wordings)
    text = text_of(cell) or ""
    separator = next((each for each in separators if each in text), "\n")
    return in_text(text) or from_wordings(text.strip("[]").split(separator))


def in_text(text: str) -> Options | None:
    """Find options that a text lists with their letters, or return None if it lists fewer than two."""
    marks: list[re.Match[str]] = []
    for case in (str.upper, str.lower):
        marks, end = [], 0
        for letter in ascii_lowercase:
            found = list(re.compile(MARK.format(case(letter))).finditer(text, end))
            on_own_line = [each for each in found if text[: each.start()].rstrip(" ").endswith("\n")]
            if not found:
                break
            marks.append(mark := (on_own_line or found)[0])
            end = mark.end()
        if len(marks) > 1:
            ends = [*(mark.start() for mark in marks[1:]), len(text)]
            wordings = (text[mark.end() : end].partition("\n")[0] for mark, end in zip(marks, ends, strict=True))
            return from_wordings([wording.strip(" ,;|") or "?" for wording in wordings])
    return None


def _by_letter(label: str, options: Options) -> str | None:
    if label.lower() in options.keys:
        return options.keys[label.lower()]
    match = re.fullmatch(r"(?i:option |choice )?\(?([A-Za-z]{1,3})(?:[).:]+\s*(.*))?", label, re.DOTALL)
    letter = match[1].upper() if match else ""
    is_whole = match and (not match[2] or _same(match[2], options.wordings.get(letter, "")))
    return letter if is_whole and letter in options.wordings else None


def _by_text(label: str, options: Options) -> str | None:
    exact = (letter for letter, wording in options.wordings.items() if wording == label)
    return next(exact, None) or next((key for key, wording in options.wordings.items() if _same(wording, label)), None)


def _by_index(first: int) -> Callable[[str, Options], str | None]:
    def read(label: str, options: Options) -> str | None:
        match = re.fullmatch(r"(\d{1,4})(?:\.0+)?", label)
        letters = list(lettered([""] * (int(match[1]) + 1 - first))) if match else []
        return letters[-1] if letters and letters[-1] in options.wordings else None

    return read


def _same(one: str, other: str) -> bool:
    first, second = (" ".join(text.casefold().split()).removesuffix(".0").rstrip(".") for text in (one, other))
    return first == second


READERS = {"letter": _by_letter, "text": _by_text, "index-from-0": _by_index(0), "index-from-1": _by_index(1)}
"""The ways in which a label can name an option. Each returns the option's letter, or None if it names none."""


def fitting_share(labels: Sequence[Sequence[str]], options: Sequence[Options]) -> float:
    """Return the share of rows whose labels name an option in some way."""
    rows = zip(labels, options, strict=True)
    return sum(any(read(row[0], own) for read in READERS.values()) for row, own in rows) / len(labels)


def letters_of(
    places: Sequence[str], labels: Sequence[Sequence[str]], options: Sequence[Options], kind: LabelKind
) -> tuple[list[list[str]], str]:
    """Turn every row's labels into letters, in the one way that fits the whole file.

    Returns:
        The letters for each row, and the name of the way in which the labels were read.

    Raises:
        BadInput: A label names no option, or two ways fit all rows and give different letters.
    """
    readings = {
        name: [[read(label, own) or "" for label in row] for row, own in zip(labels, options, strict=True)]
        for name, read in READERS.items()
        if kind in ("auto", name)
    }
    fitting = {name: letters for name, letters in readings.items() if all(map(all, letters))}
    if len({digest(letters) for letters in fitting.values()}) > 1:
        only_indices = all(name.startswith("index") for name in fitting)
        doubt = "whether its indices start at 0 or 1" if only_indices else "how its labels name their options"
        choices = " or ".join(f"--set label_is={name}" for name in fitting)
        raise BadInput(f"{places[0].rpartition(', ')[0]} does not show {doubt}. Say so with {choices}.")
    if fitting:
        return next(iter(fitting.values())), next(iter(fitting))
    if kind == "auto":
        pairs = zip(readings["letter"], readings["text"], strict=True)
        readings["letter or text"] = [[a or b for a, b in zip(*pair, strict=True)] for pair in pairs]
    name = max(readings, key=lambda name: sum(map(all, readings[name])))
    if (row := next((at for at, letters in enumerate(readings[name]) if not all(letters)), None)) is None:
        return readings[name], name
    label = labels[row][readings[name][row].index("")]
    raise BadInput(
        f"{places[row]}: the label {label[:60]!r} names none of the {len(options[row].wordings)} options. "
        f"The labels were read as {name}, which fits the most rows."
        if kind == "auto" and any(map(all, readings[name]))
        else f"{places[row]}: the label {label[:60]!r} is not the letter, the text or the index of an option."
    )
