"""Describing an option's type in words, for `bench list NAME`."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import PydanticUserError, TypeAdapter

Schema = Mapping[str, Any]

TYPE_NAMES = {"boolean": "true or false", "string": "text", "array": "list", "object": "JSON object", "null": "none"}
"""The words for those types of JSON Schema whose own names would not help on a command line."""
BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}


def type_in_words(annotation: Any) -> str:
    """Describe the values that a type allows, as in "integer >= 1, or none" or "bfs, dfs or auto"."""
    *others, last = dict.fromkeys(word for schema in _alternatives(annotation) for word in _words(schema))
    if not others:
        return last
    return f"{', '.join(others)}{',' if ' ' in others[-1] else ''} or {last}"


def choices(annotation: Any) -> list[Any] | None:
    """List the values that a type allows, or return None if it is not limited to a fixed set of them."""
    listed = [_values(schema) for schema in _alternatives(annotation)]
    return [value for values in listed for value in values] if all(listed) else None


def as_typed(value: object) -> str:
    """Write an option's value as a user would type it after `--set NAME=`."""
    if value is None:
        return "none"
    is_bare = isinstance(value, str) and value.isprintable() and "," not in value and value == value.strip() != ""
    return str(value) if is_bare else json.dumps(value, default=str, ensure_ascii=False)


def _alternatives(annotation: Any) -> Iterator[Schema]:
    """Yield the JSON Schema of each member of a union, or of the type itself if it is no union."""
    try:
        whole = TypeAdapter(annotation).json_schema()
    except PydanticUserError:  # a type that has no JSON Schema
        whole = {}
    for schema in whole.get("anyOf", [whole]):
        yield whole["$defs"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def _values(schema: Schema) -> list[Any]:
    if "const" in schema:
        return [schema["const"]]
    return [None] if schema.get("type") == "null" else list(schema.get("enum", ()))


def _words(schema: Schema) -> list[str]:
    if values := _values(schema):
        return list(map(as_typed, values))
    kind = str(schema.get("type", "any value"))
    bounds = " and ".join(f"{sign} {schema[key]}" for key, sign in BOUNDS.items() if key in schema)
    return [f"{TYPE_NAMES.get(kind, kind)} {bounds}".strip()]
