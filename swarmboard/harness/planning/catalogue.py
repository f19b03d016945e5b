"""What `bench list` shows, as plain data: the systems, tasks, backbones and suites that a command can name."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from docstring_parser import parse

from swarmboard.built_in import SYSTEMS, TASKS
from swarmboard.harness import options
from swarmboard.harness.config.suites import SUITE_LIMIT_MB, SUITES, bundled_suites, read_suite
from swarmboard.harness.contracts import System, Task
from swarmboard.harness.errors import BadInput, blamed_on, hint, quoted, say
from swarmboard.harness.models.presets import PRESETS
from swarmboard.harness.planning import registry
from swarmboard.harness.planning.decorator import check_signatures, roles, teams
from swarmboard.harness.planning.option_types import as_typed, choices, type_in_words
from swarmboard.harness.planning.selection import system_options, task_functions, task_options
from swarmboard.harness.util.entry_points import installed
from swarmboard.harness.util.files import read_text
from swarmboard.harness.util.names import PROGRAM, as_path

Description = dict[str, Any]


def catalogue(*, plug_ins: bool = True) -> dict[str, list[Description]]:
    """Return a short entry for every system, task, backbone preset and bundled suite. This imports all of them.

    Args:
        plug_ins: Whether to include the systems and tasks of installed packages.
    """
    systems, tasks = (SYSTEMS | installed("system"), TASKS | installed("task")) if plug_ins else (SYSTEMS, TASKS)
    return {
        "systems": list(_entries("system", systems, registry.find_systems, _system_entry)),
        "tasks": list(_entries("task", tasks, registry.find_tasks, _task_entry)),
        "backbones": list(map(_backbone_entry, PRESETS)),
        "suites": [{"name": name, "about": _first_sentence(_opening_comment(name))} for name in bundled_suites()],
    }


def describe(name: str) -> list[Description]:
    """Describe in full everything that has this name, in any letter case, and import nothing else.

    The name may also be a file, as for `--system` and `--task`, or a suite's file. The result has several entries if a
    file defines several things, or if things of different kinds share the name.
    """
    name, key = name.strip(), name.strip().lower()
    systems, tasks = SYSTEMS | installed("system"), TASKS | installed("task")
    with blamed_on(f"{name} cannot be described", BadInput):
        found = [
            *(map(_system, registry.find_systems(key)) if key in systems else ()),
            *(map(_task, registry.find_tasks(key)) if key in tasks else ()),
            *(_backbone(each) for each, preset in PRESETS.items() if key in (each, preset.model.lower())),
            *([_suite(key)] if key in bundled_suites() else ()),
        ] or _in_file(name)
    if not found:
        guess = hint(name, [*systems, *tasks, *PRESETS, *bundled_suites()])
        raise BadInput(
            f"No system, task, backbone or suite is called {quoted(name)}.{guess} `bench list` shows the names."
        )
    return found


def _entries(
    kind: str, names: Iterable[str], find: Callable[[str], list[Any]], entry: Callable[[Any], Description]
) -> Iterator[Description]:
    """Yield the short entries of these systems or tasks."""
    for name in names:
        try:
            with blamed_on(f"The {kind} {name} cannot be read", BadInput):
                found = entry(find(name)[0])
        except BadInput as error:  # one broken package must not hide the rest
            say(f"Warning: {error}")
        else:
            yield {"name": name, **found}


def _system_entry(system: System) -> Description:
    """Return a system's short entry. Its "options" are the defaults, or for a variant the options that it fixes."""
    declared = system_options(system)
    values = _values(declared, options.renamed(system.fixed, declared))
    return {"track": system.track, "about": _summary(system), "options": values}


def _task_entry(task: type[Task]) -> Description:
    return {"track": task.track, "about": _prose(_task_docstring(task))[0], "options": _values(task_options(task))}


def _values(declared: Mapping[str, options.Option], fixed: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Return the fixed values, or else the defaults. A renamed option appears under both of its names."""
    values = dict(fixed or {name: option.default for name, option in declared.items()})
    return values | {former: values[name] for name, former in options.former_names(declared).items() if name in values}


def _backbone_entry(name: str) -> Description:
    preset = PRESETS[name]
    return {"name": name, "model": preset.model, "context": preset.context, "max_tokens": preset.max_tokens}


def _in_file(name: str) -> list[Description]:
    """Describe what a file or `PREFIX:NAME` stands for. Return nothing if `name` looks like neither."""
    suffix = Path(name).suffix.lower()
    if name.startswith(PROGRAM):
        return list(map(_system, registry.find_systems(name)))
    if suffix == ".toml":
        return [_suite(name)]
    if registry.python_files([name]):
        return _in_python_file(name)
    # The dot in a misspelt preset, such as qwen2.5-4b, does not make it a file.
    return list(map(_task, registry.find_tasks(name))) if ":" in name or suffix[1:].isalpha() else []


def _in_python_file(name: str) -> list[Description]:
    found: list[Any] = []
    refusals = []
    for find in (registry.find_systems, registry.find_tasks):
        try:
            found += find(name)
        except BadInput as error:
            refusals.append(str(error))
    if not found:
        raise BadInput("\n".join(dict.fromkeys(refusals)))
    return [_system(each, found) if isinstance(each, System) else _task(each) for each in found]


def _system(system: System, neighbours: Sequence[object] = ()) -> Description:
    """Describe a system in full. `neighbours` are the other things in its file, one of which it may be a variant of."""
    check_signatures(system)
    about, details = _prose(inspect.getdoc(_solve_function(system)))
    declared, texts = system_options(system), options.help_texts(system.solve, system.fit)
    fixed = options.renamed(system.fixed, declared)
    described = _options(declared, texts)
    return {
        "kind": "system",
        "name": system.name,
        "about": about,
        "details": details,
        "track": system.track,
        "version": system.version,
        "learns": system.fit is not None,
        "variant_of": _variant_of(system, neighbours),
        "roles": {role: texts.get(role) for role in roles(system.solve)}
        | {f"{name}1, {name}2, ...": texts.get(name) for name in teams(system.solve)},
        "fixed": {name: {"value": value, **described.get(name, {})} for name, value in fixed.items()},
        "options": {name: option for name, option in described.items() if name not in fixed},
    }


def _task(task: type[Task]) -> Description:
    about, details = _prose(_task_docstring(task))
    return {
        "kind": "task",
        "name": task.name,
        "about": about,
        "details": details,
        "track": task.track,
        "version": task.version,
        "grader_version": task.grader_version,
        "options": _options(task_options(task), options.help_texts(*task_functions(task))),
    }


def _backbone(name: str) -> Description:
    preset = PRESETS[name]
    return {
        "kind": "backbone",
        **_backbone_entry(name),
        "parameters": preset.parameters and round(preset.parameters),
        "url": preset.url,
        "timeout": preset.timeout,
        "reasoning": bool(preset.reasoning_parser),
        "temperature_for_greedy": preset.temperature,
        "sampling": preset.sampling,
        "retired": preset.retired,
    }


def _suite(name: str) -> Description:
    settings = read_suite(name).model_dump(mode="json", exclude_unset=True)
    return {"kind": "suite", "name": name, "about": _opening_comment(name), "settings": settings}


def _options(declared: Mapping[str, options.Option], texts: Mapping[str, str]) -> dict[str, Description]:
    return {
        name: {
            "type": type_in_words(option.type),
            "choices": choices(option.type),
            "default": option.default,
            "help": texts.get(name),
            "former_name": option.former_name,
        }
        for name, option in declared.items()
    }


def _summary(system: System) -> str:
    if not system.fixed:
        return _prose(inspect.getdoc(_solve_function(system)))[0]
    fixed = " and ".join(f"{name}={as_typed(value)}" for name, value in system.fixed.items())
    return f"A variant of {_variant_of(system)} with {fixed}."


def _variant_of(system: System, neighbours: Sequence[object] = ()) -> str | None:
    """Name the system that this one is a variant of, or return None if it is no variant.

    A variant does not record its original, so look for a system that has the same functions and fixes nothing.
    """
    if not system.fixed:
        return None
    module = inspect.getmodule(_solve_function(system))
    for other in (*neighbours, *(vars(module).values() if module else ())):
        if isinstance(other, System) and not other.fixed and (other.solve, other.fit) == (system.solve, system.fit):
            return other.name
    return system.kind


def _solve_function(system: System) -> Any:
    """Return the function that holds a system's docstring, which a `functools.partial` would hide."""
    return getattr(system.solve, "func", system.solve)


def _task_docstring(task: type[Task]) -> str | None:
    """Return a task's docstring or its nearest parent's, but not that of `Task`, which says nothing about it."""
    parents = takewhile(lambda cls: cls is task or cls.__name__ != Task.__name__, task.__mro__)
    return next((cls.__doc__ for cls in parents if cls.__doc__), None)


def _prose(docstring: str | None) -> tuple[str, str]:
    """Split a docstring into its first paragraph and its further ones, leaving out sections such as `Args:`."""
    first, _, rest = (parse(docstring or "").description or "").strip().partition("\n\n")
    return " ".join(first.split()), rest.strip()


def _opening_comment(suite: str) -> str:
    """Return the comment at the top of a suite's file, which says what the suite is for."""
    path = as_path(suite)
    text = read_text(path if path.is_file() else SUITES / f"{path.name.removesuffix('.toml')}.toml", SUITE_LIMIT_MB)
    lines = takewhile(lambda line: line.startswith("#"), text.splitlines())
    return " ".join(line.lstrip("#").strip() for line in lines).strip()


def _first_sentence(text: str) -> str:
    return re.split(r"(?<=\.) (?=[A-Z])", text)[0]
