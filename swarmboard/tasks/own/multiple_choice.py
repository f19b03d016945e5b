"""Finding the options of multiple-choice questions in a user's file, and the option that each label names."""

import re
from collections.abc import Callable, Sequence
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

from swarmboard.harness.errors import BadInput
from swarmboard.harness.util.hashing import digest
from swarmboard.tasks.grading.choices import lettered
from swarmboard.tasks.own.cells import text_of
from swarmboard.tasks.own.columns import LabelKind, spelling
from swarmboard.tasks.own.labels import as_structure

OPTION_COLUMN = re.compile(r"(option|choice|alternative|opt?|answer|ans|ending|sol|)\(?([a-z]|\d+)[).]?(?:text)?")
WRONG_COLUMN = re.compile(r"(?:(?:incorrect|wrong)(?:answer|option)|distractor)(?:s|\d*)")
MARKS = (r"\({0}\)", r"{0} ?\)", r"{0}[.:](?=\s)")
"""The ways to write the letter before an option: "(A) ", "A) " and "A. "."""


class Options(NamedTuple):
    """The options of one question."""

    wordings: dict[str, str]
    """The wording of each by the letter that it is shown with."""
    keys: dict[str, str]
    """That letter by the key that the file gives the option, such as its column's name."""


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
    mark = rf"(?:{'|'.join(MARKS)})\s*"
    marks = {key: re.match(mark.format(f"(?i:{key})"), wording) for key, wording in options.items() if wording}
    if all(each and each.end() < len(each.string) for each in marks.values()):  # they came with their letters
        options |= {letter: each.string[each.end() :] for letter, each in marks.items() if each}
    own = {spelling(str(key)): letter for key, letter in zip(keys, options, strict=False)}
    return Options({letter: wording for letter, wording in options.items() if wording}, own)


def shuffled(question: str, wordings: Sequence[Any]) -> Options:
    """Letter options in an order that is fixed by the question, and that says nothing about which is right."""
    flat = [each for cell in wordings for each in as_structure(cell) or [cell]]
    return from_wordings(sorted(filter(None, map(text_of, flat)), key=lambda wording: digest(question, wording)))


def from_cells(cells: Sequence[Any]) -> list[Options]:
    """Read the options of every question from a column that lists them."""
    texts = [cell for cell in cells if isinstance(cell, str) and as_structure(cell) is None]
    # A comma or a slash also occurs within options, so it separates only if it gives every question as many.
    regular = [mark for mark in (", ", ",", " / ") if len({text.count(mark) for text in texts}) == 1]
    return [_from_cell(cell, regular) for cell in cells]


def _from_cell(cell: Any, regular: Sequence[str]) -> Options:
    match as_structure(cell):
        case {"text": wordings, **others}:
            return from_wordings(list(as_structure(wordings) or ()), list(as_structure(others.get("label")) or ()))
        case dict() as by_key:
            return from_wordings(list(by_key.values()), list(by_key))
        case list() as entries:
            keys, wordings = zip(*map(_key_and_wording, entries), strict=True) if entries else ((), ())
            return from_wordings(wordings, keys if all(keys) else ())
    text = text_of(cell) or ""
    if separator := next((each for each in "\n|" if each in text), None):
        return from_wordings(text.split(separator))
    separator = next((each for each in (";", *regular) if each in text), ";")
    return in_text(text) or from_wordings(text.strip("[]").split(separator))


def _key_and_wording(entry: Any) -> tuple[Any, Any]:
    match entry:
        case {"text": wording, **others} | {"value": wording, **others}:
            return others.get("label", others.get("key")), wording
        case [key, wording]:
            return key, wording
    return None, entry


def in_text(text: str) -> Options | None:
    """Find options that a text lists with their letters, or return None if it lists fewer than two."""
    lists = [_marks(text, style, letters) for letters in (ascii_uppercase, ascii_lowercase) for style in MARKS]
    if len(marks := max(lists, key=len)) < 2:
        return None
    ends = [*(mark.start() for mark in marks[1:]), len(text)]
    wordings = (text[mark.end() : end].partition("\n")[0] for mark, end in zip(marks, ends, strict=True))
    return from_wordings([wording.strip(" ,;|") or "?" for wording in wordings])


def _marks(text: str, style: str, letters: str) -> list[re.Match[str]]:
    """Find the letters in their order, written in one style. One that begins a line is preferred to one within it."""
    marks: list[re.Match[str]] = []
    for letter in letters:
        pattern = re.compile(rf"(?:^|(?<=[\s,;|])){style.format(letter)}\s*")
        if not (found := list(pattern.finditer(text, marks[-1].end() if marks else 0))):
            break
        marks.append(next((each for each in found if text[: each.start()].rstrip(" ").endswith("\n")), found[0]))
    return marks


def _by_letter(label: str, options: Options) -> str | None:
    if spelling(label) in options.keys:
        return options.keys[spelling(label)]
    match = re.fullmatch(r"(?i:(?:option|choice)[ _])?\(?([A-Za-z]{1,3})(?:(?:[).:]+| -)\s*(.*))?", label, re.DOTALL)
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


def are_options(names: Sequence[str], labels: Sequence[Sequence[str]], options: Sequence[Options]) -> bool:
    """Return whether columns hold options. Those called a and b may be operands, and answer1 a right answer."""
    if not (name := spelling(names[0])).startswith("ans") and len(name) > 1:
        return True
    are_numbers = all(re.fullmatch(r"[-\d.]+", each) for own in options for each in own.wordings.values())
    ways = ["letter", *["text"] * (len(name) == 1), "index-from-0", "index-from-1"]
    readers = [READERS[way] for way in (ways[:1] if are_numbers and len(names) < 4 else ways)]
    rows = zip(labels, options, strict=False)
    return 2 * sum(any(read(row[0], own) for read in readers) for row, own in rows) > len(options)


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
        else f"{places[row]}: the label {label[:60]!r} is not the letter, the text or the index of an option. "
        "If the file has no options, add --set choices_column=none."
    )
