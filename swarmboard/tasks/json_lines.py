"""Reading questions from one JSON object a line."""

import json
from collections.abc import Iterator

from swarmboard.harness.errors import BadInput
from swarmboard.tasks.rows import Entry, check_columns, column

FORM = 'Write one JSON object a line, as {"question": ..., "answer": ...}.'
# Numbers keep their text, and objects become tuples of pairs so that a repeated key shows.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=tuple, strict=False)


def read_json_lines(source: str, text: str) -> Iterator[Entry]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip() or line.lstrip().startswith(("#", "//", "```")):
            continue
        place = f"{source}, line {number}"
        if line.lstrip().startswith("["):
            raise BadInput(f"{place}: a JSON array. {FORM}")
        try:
            pairs = DECODER.decode(line.rstrip().removesuffix(","))
        except json.JSONDecodeError as error:
            raise BadInput(f"{place}, column {error.colno}: not JSON ({error.msg}). {FORM}") from None
        except RecursionError:
            pairs = None
        if not isinstance(pairs, tuple):
            raise BadInput(f"{place}: not an object of plain values. {FORM}")
        check_columns(place, [column(key) for key, _ in pairs])
        yield f"line {number}", {column(key): dict(each) if isinstance(each, tuple) else each for key, each in pairs}
