"""Read a user's file of questions or replies that has one JSON object on each line, and check its columns."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from swarmboard.harness.errors import BadInput, nearest

LINE_LIMIT_MB = 32
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=tuple, strict=False)
"""Keeps numbers as text, allows raw tabs in strings, and gives an object as pairs so that a repeated key shows."""


def read_json_lines(
    source: str, text: str, required: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the place of each object, such as "line 3", and its values under lower-case keys.

    Blank lines, comments, Markdown code fences and a comma at the end of a line are ignored.

    Args:
        source: The file's name, for error messages.
        text: The file's content.
        required: The keys that each object must have.
        optional: Other keys that the caller reads, and that must therefore not be repeated.
    """
    advice = format_advice(required or optional[:2])
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.lstrip().startswith(("#", "//", "```")):
            continue
        place = f"{source}, line {number}"
        if len(line) > LINE_LIMIT_MB * 2**20:
            raise BadInput(f"{place}: the line is longer than the limit of {LINE_LIMIT_MB} MB. {advice}")
        if line.lstrip().startswith("["):
            raise BadInput(f"{place}: the line starts a JSON array. {advice}")
        try:
            pairs = DECODER.decode(line.rstrip().removesuffix(","))
        except json.JSONDecodeError as error:
            raise BadInput(f"{place}, column {error.colno}: this is not valid JSON ({error.msg}). {advice}") from None
        except RecursionError:
            raise BadInput(f"{place}: the JSON is nested too deeply. {advice}") from None
        if not isinstance(pairs, tuple):
            raise BadInput(f"{place}: the line is not a JSON object. {advice}")
        names = column_names(place, (key for key, _ in pairs), required, optional)
        try:
            values = [with_dictionaries(value) for _, value in pairs]
        except RecursionError:
            raise BadInput(f"{place}: the JSON is nested too deeply. {advice}") from None
        yield f"line {number}", dict(zip(names, values, strict=True))


def with_dictionaries(value: Any) -> Any:
    """Turn the pairs that `DECODER` gives for each object into dictionaries."""
    if isinstance(value, tuple):
        return {key: with_dictionaries(each) for key, each in value}
    return list(map(with_dictionaries, value)) if isinstance(value, list) else value


def format_advice(required: Sequence[str]) -> str:
    """Return a sentence for error messages that shows what a line with these keys looks like."""
    pairs = ", ".join(f'"{key}": ...' for key in required)
    return f"Write one JSON object on each line, as in {{{pairs}}}."


def column_names(place: str, keys: Iterable[object], required: Sequence[str], optional: Sequence[str]) -> list[str]:
    """Return the keys of an object, or the header of a table, stripped and in lower case.

    Raises:
        BadInput: A required column is missing, or a required or optional one occurs twice.
    """
    names = [str(key).strip().lower() for key in keys]
    for name in (*required, *optional):
        if names.count(name) > 1:
            raise BadInput(f"{place}: the column {name!r} occurs twice. Rename or remove one.")
    if missing := [name for name in required if name not in names]:
        found = ", ".join(repr(name[:40]) for name in names[:12]) or "none"
        typo = nearest(missing[0], set(names) - {*required, *optional})
        raise BadInput(
            f"{place}: the column {missing[0]!r} is missing. Required: {' and '.join(map(repr, required))}. "
            f"Found: {found}." + (f" If {typo!r} is meant, rename it." if typo else "")
        )
    return names
