"""The options of systems and tasks: found in their signatures, set by `--set`, and passed back as arguments."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from itertools import product
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from swarmboard.harness.errors import BadInput, unknown


@dataclass(frozen=True)
class Option:
    type: Any
    default: Any


@dataclass(frozen=True)
class Owner:
    """A system or task, as far as `--set` cares."""

    name: str
    kind: str
    options: dict[str, Option]


def declared(*functions: Callable[..., Any] | None) -> dict[str, Option]:
    """The parameters that have defaults. One whose default is a dataclass stands for its fields."""
    options: dict[str, Option] = {}
    for function in filter(None, functions):
        for name, parameter in _with_defaults(function).items():
            if is_dataclass(group := parameter.default):
                types = get_type_hints(type(group), include_extras=True)
                options |= {each.name: Option(types[each.name], getattr(group, each.name)) for each in fields(group)}
            else:
                annotation = parameter.annotation
                options[name] = Option(type(group) if annotation is parameter.empty else annotation, group)
    return options


def arguments(function: Callable[..., Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """The keyword arguments that give `function` its share of the options."""
    result: dict[str, Any] = {}
    for name, parameter in _with_defaults(function).items():
        default: Any = parameter.default
        names = [each.name for each in fields(default)] if is_dataclass(type(default)) else []
        result[name] = replace(default, **{each: values[each] for each in names}) if names else values[name]
    return result


def assign(owners: Sequence[Owner], given: Mapping[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """For each owner, its whole options once for every point of the sweep."""
    choices = {owner.name: {name: [option.default] for name, option in owner.options.items()} for owner in owners}
    for key in sorted(given, key=lambda key: "." in key):  # a qualified name overrides a bare one
        name = key.rpartition(".")[2]
        for owner in _addressed(owners, key):
            choices[owner.name][name] = _values(key, given[key], owner.options[name])
    return {
        owner: [dict(zip(options, point, strict=True)) for point in product(*options.values())]
        for owner, options in choices.items()
    }


def _with_defaults(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(function, eval_str=True).parameters
    return {name: parameter for name, parameter in parameters.items() if parameter.default is not parameter.empty}


def _addressed(owners: Sequence[Owner], key: str) -> list[Owner]:
    prefix, _, name = key.rpartition(".")
    candidates = [owner for owner in owners if prefix in ("", owner.name)]
    if not candidates:
        raise BadInput(f"--set {key}: {unknown('system or task of this run', prefix, (o.name for o in owners))}")
    having = [owner for owner in candidates if name in owner.options]
    if not having:
        raise BadInput(f"--set {key}: {unknown('option', name, {n for owner in candidates for n in owner.options})}")
    if len({owner.kind for owner in having}) > 1:
        raise BadInput(f"--set {key} is ambiguous. Write {' or '.join(f'{owner.name}.{name}' for owner in having)}.")
    return having


def _values(key: str, given: Any, option: Option) -> list[Any]:
    """A list, or text with commas, is a sweep."""
    if isinstance(given, str):
        given = [part.strip() for part in given.split(",")]
    adapter = TypeAdapter(option.type)
    values = []
    for value in given if isinstance(given, list | tuple) else [given]:
        if option.default is None and str(value).lower() in ("none", "all"):
            value = None
        try:
            values.append(adapter.validate_python(value))
        except ValidationError as error:
            raise BadInput(f"--set {key}={value}: {error.errors()[0]['msg']}.") from None
    if not values:
        raise BadInput(f"--set {key}: give at least one value.")
    return list(dict.fromkeys(values))
