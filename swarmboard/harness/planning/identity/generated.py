"""What the author of a dataclass, enum or pydantic model has written, although it is not among the class's members."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import MISSING, Field, fields, is_dataclass
from enum import Enum
from typing import Any

from pydantic import BaseModel, PydanticUserError

DATACLASS_DEFAULTS = {"init": True, "repr": True, "eq": True, "order": False, "compare": True, "metadata": {}}


def declarations_of(cls: type, is_own: Callable[[Any], bool]) -> dict[str, Any]:
    """Return the fields, defaults, settings and validators that a class declares.

    Args:
        cls: Any class. For a plain one the result is empty.
        is_own: Says whether a value is a user's function or class.
    """
    declared: dict[str, Any] = {}
    if is_dataclass(cls):
        own = (each for each in fields(cls) if each.name in inspect.get_annotations(cls))
        declared = {"fields": {each.name: _of_field(each) for each in own}} | _unusual(cls.__dataclass_params__)  # type: ignore[attr-defined]
    if issubclass(cls, Enum):
        declared |= {member.name: member.value for member in cls}
    if issubclass(cls, BaseModel):
        optional = {name: each for name, each in cls.model_fields.items() if not each.is_required()}
        declared["fields"] = {name: (each.default, each.default_factory) for name, each in optional.items()}
        declared |= {name: (each.default, each.default_factory) for name, each in cls.__private_attributes__.items()}
        with suppress(PydanticUserError):  # the schema goes to the model, with its title and descriptions
            declared["schema"] = cls.model_json_schema()
    validation = _leaves(vars(cls).get("__pydantic_core_schema__"))
    if used := [(place, each) for place, each in validation if each is not cls and is_own(each)]:
        declared["validation"] = used
    return declared


def _of_field(field: Field[Any]) -> list[Any]:
    return [each for each in (field.default, field.default_factory) if each is not MISSING] + [*_unusual(field).items()]


def _unusual(settings: object) -> dict[str, Any]:
    """Return the settings of a dataclass, or of one of its fields, that differ from the defaults."""
    given = {name: getattr(settings, name, default) for name, default in DATACLASS_DEFAULTS.items()}
    return {name: value for name, value in given.items() if value != DATACLASS_DEFAULTS[name]}


def _leaves(schema: Any, place: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Yield the values in pydantic's plan for validation, such as validators and nested models, each with its place."""
    if isinstance(schema, dict):
        kind = schema["type"] if isinstance(schema.get("type"), str) else None
        yield from (leaf for key, each in schema.items() for leaf in _leaves(each, (*place, kind, key)))
    elif isinstance(schema, list | tuple):
        yield from (leaf for number, each in enumerate(schema) for leaf in _leaves(each, (*place, number)))
    else:
        yield place, schema
