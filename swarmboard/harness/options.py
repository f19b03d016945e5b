"""The options of systems and tasks: found in their signatures, set by `--set`, and passed back as arguments."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, is_dataclass, replace
from itertools import product
from math import isfinite, prod
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from pydantic import Field, PydanticUserError, TypeAdapter, ValidationError

from swarmboard.harness.errors import BadInput, cause, hint, say, unknown
from swarmboard.harness.models.handle import Model
from swarmboard.harness.util.hashing import is_plain

MOST_POINTS = 10_000
"""The most combinations of option values that a sweep may have for one system or task."""


@dataclass(frozen=True)
class Formerly:
    """Marks an option that has been renamed, as in `gae_lambda: Annotated[float, Formerly("trace")]`.

    The former name keeps working, and runs that were made under it are resumed.
    """

    name: str


class Added:
    """Marks an option that was added to a released task or system, as in `shots: Annotated[int, Added]`.

    So that runs and commands from before keep their meaning, it is stored only when it is set, and it leaves its bare
    name to any other system that has an option of the same name.

    Example:
        >>> from typing import Annotated
        >>> @sb.system
        ... async def direct(problem, model, temperature: Annotated[float, sb.Added] = 0):
        ...     return await model.ask(problem.prompt, temperature=temperature)
    """


@dataclass(frozen=True)
class Option:
    """The type and the default of one option."""

    type: Any
    default: Any

    @property
    def former_name(self) -> str | None:
        return next((each.name for each in getattr(self.type, "__metadata__", ()) if isinstance(each, Formerly)), None)

    @property
    def is_added(self) -> bool:
        return any(each is Added for each in getattr(self.type, "__metadata__", ()))

    @property
    def keywords(self) -> list[Any]:
        """The values with a meaning of their own in a type such as `Literal["none"] | str`."""
        return [word for kind in get_args(self.type) if get_origin(kind) is Literal for word in get_args(kind)]


@dataclass(frozen=True)
class Owner:
    """A system or task, reduced to what is needed to resolve `--set` flags."""

    name: str
    kind: str
    """Owners of one kind may share an option's bare name. Between kinds, a shared name is ambiguous."""
    options: dict[str, Option]
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """The options that a variant sets for good."""


def is_role(parameter: inspect.Parameter) -> bool:
    """Say whether a parameter is annotated as a `Model`, and so is a role and not an option."""
    return Model in (parameter.annotation, *get_args(parameter.annotation))


def is_team(parameter: inspect.Parameter) -> bool:
    """Say whether a parameter is annotated as a list of models, and so stands for any number of roles."""
    return is_role(parameter) and get_origin(parameter.annotation) in (list, Sequence)


def declared(*functions: Callable[..., Any] | None) -> dict[str, Option]:
    """Find the options of these functions, which are the parameters whose defaults are JSON-like.

    A parameter whose default is a dataclass stands for that class's fields.
    """
    options: dict[str, Option] = {}
    for function in filter(None, functions):
        for name, parameter in _settable(function).items():
            if is_dataclass(group := parameter.default):
                types = get_type_hints(type(group), include_extras=True)
                options |= {each: _option(types[each], getattr(group, each)) for each in _plain_fields(group)}
            else:
                options[name] = _option(
                    _like(group) if parameter.annotation is parameter.empty else parameter.annotation, group
                )
    return options


def help_texts(*functions: Callable[..., Any] | None) -> dict[str, str]:
    """Find each option's line of help: under `Args:` in its function's docstring, or below its dataclass field."""
    from docstring_parser import parse, parse_from_object

    texts: dict[str, str] = {}
    for function in filter(None, functions):
        plain = getattr(function, "func", function)
        documented = (plain, plain.__init__) if isinstance(plain, type) else (plain,)  # type: ignore[misc]
        groups = (type(each.default) for each in _settable(function).values() if is_dataclass(each.default))
        docstrings = [parse(inspect.getdoc(each) or "") for each in documented]
        with suppress(OSError, TypeError):  # a class that was typed at a prompt has no source to read
            docstrings += [parse_from_object(cls) for group in groups for cls in reversed(group.__mro__[:-1])]
        texts |= {
            p.arg_name: " ".join(p.description.split()) for doc in docstrings for p in doc.params if p.description
        }
    return texts


def former_names(options: Mapping[str, Option]) -> dict[str, str]:
    """Map each of these options that has been renamed to the name that it had before."""
    return {name: option.former_name for name, option in options.items() if option.former_name}


def stored(values: Mapping[str, Any], options: Mapping[str, Option]) -> dict[str, Any]:
    """Leave out the values of `Added` options that are at their defaults, unless only their names were added."""
    unset = {name: each.default for name, each in options.items() if each.is_added and not each.former_name}
    return {name: value for name, value in values.items() if name not in unset or value != unset[name]}


def renamed(values: Mapping[str, Any], options: Mapping[str, Option]) -> dict[str, Any]:
    """Put these values under the names that their options have today."""
    current = {former: name for name, former in former_names(options).items()}
    return {current.get(name, name): value for name, value in values.items()}


def taken_by(function: Callable[..., Any] | None, values: Mapping[str, Any]) -> dict[str, Any]:
    """Select the values of those options that a function declares."""
    current = renamed(values, own := declared(function))
    return {name: current[name] for name in own if name in current}


def bound(function: Callable[..., Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Turn the values of options into keyword arguments for a function, filling in its dataclasses."""
    result: dict[str, Any] = {}
    for name, parameter in _settable(function).items():
        if is_dataclass(type(group := parameter.default)):
            result[name] = replace(group, **{each: values[each] for each in _plain_fields(group) if each in values})
        elif name in values:
            result[name] = values[name]
    return result


def assign(
    owners: Sequence[Owner], given: Mapping[str, Any], optional: Collection[str] = ()
) -> dict[str, list[dict[str, Any]]]:
    """Resolve `--set` flags into complete sets of options.

    Args:
        owners: The command's systems and tasks.
        given: The values by flag, whose key is `NAME` or `OWNER.NAME`. Several values make a sweep.
        optional: The keys that no owner needs to take, such as a suite's for a system that a flag has left out.

    Returns:
        For each owner's name, one set of all its options for every point of the sweep.
    """
    choices = {owner.name: {name: [option.default] for name, option in owner.options.items()} for owner in owners}
    for key in sorted(given, key=lambda key: "." in key):  # a qualified name overrides a bare one
        for owner, name in _addressed(owners, key, key in optional):
            if name not in owner.fixed:
                choices[owner.name][name] = _values(key, given[key], owner.options[name])
            elif "." in key:
                raise BadInput(f"--set {key}: {owner.name} is defined by {name}={owner.fixed[name]}.")
            else:
                say(f"{owner.name} keeps {name}={owner.fixed[name]}, which defines it.")
    for owner in owners:
        for name, value in owner.fixed.items():
            if name not in owner.options:
                raise BadInput(f"The variant {owner.name}: {unknown('option', name, owner.options)}")
            choices[owner.name][name] = _values(f"{owner.name}.{name}", [value], owner.options[name])
    for swept, values in choices.items():
        if (points := prod(map(len, values.values()))) > MOST_POINTS:
            raise BadInput(f"--set sweeps {points:,} runs of {swept}, and the limit is {MOST_POINTS:,}.")
    return {
        owner: [dict(zip(options, point, strict=True)) for point in product(*options.values())]
        for owner, options in choices.items()
    }


def _settable(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    return {
        name: parameter
        for name, parameter in inspect.signature(function, eval_str=True).parameters.items()
        if (is_plain(parameter.default) or is_dataclass(type(parameter.default))) and not is_role(parameter)
    }


def _plain_fields(group: Any) -> list[str]:
    return [each.name for each in fields(group) if is_plain(getattr(group, each.name))]


def _option(annotation: Any, default: Any) -> Option:
    """Validate the default as a `--set` value would be, so that setting 0 where it is 0.0 makes no other run."""
    try:
        return Option(annotation, TypeAdapter(annotation).validate_python(default))
    except ValidationError:
        return Option(annotation, default)
    except PydanticUserError:  # pydantic cannot validate this class
        return Option(_like(default), default)


def _like(default: object) -> Any:
    """Infer an unannotated option's type from its default. A default of 0 must still allow 0.7."""
    if default is None:
        return Annotated[int | float | str | None, Field(union_mode="left_to_right")]
    return int | float if type(default) is int else type(default)


def _addressed(owners: Sequence[Owner], key: str, optional: bool) -> list[tuple[Owner, str]]:
    """Find the owners that a `--set` key reaches, each with the option's name as that owner spells it."""
    prefix, _, wanted = key.rpartition(".")
    candidates = [owner for owner in owners if prefix in ("", owner.name.lower())]
    having = [
        (owner, name)
        for owner in candidates
        for name, option in owner.options.items()
        if wanted in (name.lower(), option.former_name)
    ]
    if taken := {owner.kind for owner, name in having if not (owner.options[name].is_added and wanted == name)}:
        having = [(owner, name) for owner, name in having if owner.kind in taken]
    known = {name for owner in candidates for name in owner.options}
    if not candidates and not optional:
        raise BadInput(f"--set {key}: {unknown('system or task of this run', prefix, (o.name for o in owners))}")
    if not having and not (optional and not (prefix and candidates)):
        raise BadInput(f"--set {key}: {unknown('option', wanted, known)}")
    if not having and (guess := hint(wanted, known)):  # it may be a typing error
        say(f"Warning: nothing in this run takes the suite's option {key}.{guess}")
    if len({owner.kind for owner, _ in having}) > 1:
        raise BadInput(f"--set {key} is ambiguous. Write {' or '.join(f'{o.name}.{name}' for o, name in having)}.")
    return having


def _values(key: str, given: Any, option: Option) -> list[Any]:
    """Validate what was given for an option. A list or text with commas is a sweep, unless only the whole is valid."""
    adapter = TypeAdapter(option.type)

    def one(value: Any) -> Any:
        word = str(value).lower()
        if word in option.keywords:
            return word
        spellings = [None] if word in ("none", "null") else [value]
        for spelling in [*spellings, value, word] if isinstance(value, str) else spellings:
            with suppress(ValidationError):
                return adapter.validate_python(spelling)
        return adapter.validate_python(None if word == "all" else value)

    readings = [list(given), [given]] if isinstance(given, list | tuple) else [[given]]
    if isinstance(given, str):
        readings.append([part.strip() for part in given.split(",")])
    failures = []
    for reading in readings:
        try:
            values = list(map(one, reading))
        except ValidationError as error:
            failures.append(error.errors()[0])
        else:
            if any(isinstance(value, float) and not isfinite(value) for value in values):
                raise BadInput(f"--set {key}: a number must be finite, since run.json cannot hold another.")
            if values:
                return [value for index, value in enumerate(values) if value not in values[:index]]
    if given in ([], ()):
        raise BadInput(f"--set {key}: give at least one value.")
    raise BadInput(f"--set {key}={failures[0]['input']}: {cause(failures[0])}")
