"""Fingerprints as the first release (commit 36cb876) made them, so that the runs which it left are recognised.

That release hashed the text of the user's files together with the text of those files of swarmboard that they
involved. `first_release.json` holds the results for the built-in systems and tasks. `first_release_sources.json.gz`
holds the files that a user's fingerprint can involve, as they were in that commit. They are hashed and never run.

Nothing here may change what it computes. It can go once runs of that release need not be resumed.
"""

import gzip
import inspect
import json
import marshal
import re
import tokenize
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from swarmboard.harness.contracts import System, Task
from swarmboard.harness.planning.identity.code_digest import revisions_used, uses_loaded_data
from swarmboard.harness.util.hashing import digest, is_plain
from swarmboard.harness.util.imports import PACKAGE, is_library, local_files

Code = FunctionType | type | ModuleType
IMMUTABLE = (str, int, float, tuple, frozenset, re.Pattern, partial, System, FunctionType, type)
RENAMED = {"base": "own"}
"""For a module of ours that a user's code can involve: the name that it had then."""
BUILT_IN: dict[str, dict[str, str]] = json.loads(Path(__file__).with_suffix(".json").read_text())


def system_digests(system: System, files: Sequence[Path]) -> Iterator[str]:
    """Yield the fingerprint that a user's system had for each way in which it can have been made and named.

    `files` are the Python files that the command names as its systems. Nothing is yielded for a system that uses what
    its file read when it was imported: that release did not hash it, so a run of it may be of another prompt.
    Nor is anything for a system that uses code of ours whose behaviour has changed since.
    """
    if uses_loaded_data(system) or revisions_used(system):
        return
    own = system.sources
    decorated = _as_imported(system.solve, system.fit), *own
    swarm = *own[:-1], _as_imported(*own[:-1]), *own[-1:]
    for sources in (decorated, swarm, own):
        for file in ((), *zip(files)):
            if found := _source_digest(system.solve, system.fit, *sources, *file):
                yield found


def task_digest(task: type[Task]) -> str | None:
    """Return the hash that the code of a user's class had, or None if it leaves out data that the grader uses.

    Tasks from files and functions have none either, because they are graded differently now.
    """
    return None if _is_ours(task) or uses_loaded_data(task.judge) else _source_digest(task, *task.sources)


def _source_digest(*definitions: Any) -> str | None:
    """Return None if the hash leaves out data of a closure: a run with that hash may then be of other data."""
    walk = _Walk()
    inner = (getattr(each, "func", each) for each in definitions)
    with suppress(Exception):  # what that release could not hash, it could not run either
        described = [walk.code(each) for each in inner if isinstance(each, Code | Path)]
        described += [getattr(each, "__qualname__", None) for each in definitions]
        described += [walk.value(each) for each in definitions if not isinstance(each, Path)]
        return None if walk.missed_data else digest(described, _texts(walk.files, "harness/search.py"))
    return None


def _as_imported(*functions: Any) -> str:
    with suppress(OSError, SyntaxError, ValueError):  # an imported file that cannot be read
        return digest(_texts(filter(None, (_file_of(getattr(each, "func", each)) for each in functions))))
    return ""


class _Walk:
    """Code in a file counted by that file. What was typed into a notebook counted by its bytecode and its globals."""

    def __init__(self) -> None:
        self.files: set[Path] = set()
        self.missed_data = False
        self._seen: dict[int, object] = {}

    def code(self, code: Code | Path) -> Any:
        if id(code) in self._seen:
            return None
        self._seen[id(code)] = code
        if path := _file_of(code):
            self.files.add(path)
        if isinstance(code, type):
            self.missed_data |= bool(path) and "<locals>" in code.__qualname__
            members = {} if path else {name: each for name, each in vars(code).items() if name != "__firstlineno__"}
            return self.value([members, code.__bases__])
        if not isinstance(code, FunctionType):
            return None
        closed_over = dict(zip(code.__code__.co_freevars, _cells(code), strict=True))
        if path:
            self.missed_data |= not all(
                isinstance(each, (*IMMUTABLE, ModuleType, type(None))) for each in closed_over.values()
            )
            return self.value({name: each for name, each in closed_over.items() if isinstance(each, IMMUTABLE)})
        used = {name: code.__globals__[name] for name in _names(code.__code__) if name in code.__globals__}
        bytecode = marshal.dumps(_placeless(code.__code__), 2).hex()
        return [bytecode, self.value([closed_over, used, code.__defaults__, code.__kwdefaults__])]

    def value(self, value: Any) -> Any:
        if is_plain(value):
            return value
        if isinstance(value, Code):
            return self.code(value) if _is_own(value) else None
        if id(value) in self._seen:
            return None
        self._seen[id(value)] = value
        match value:
            case Mapping():
                return [self.value([key, value[key]]) for key in sorted(value, key=repr)]
            case set() | frozenset():
                return sorted(digest(self.value(each)) for each in value)
            case list() | tuple():
                return list(map(self.value, value))
            case re.Pattern():
                return [repr(value.pattern), value.flags]
            case partial():
                return self.value([value.func, value.args, value.keywords])
            case MethodType() | staticmethod() | classmethod():
                return self.value([value.__func__, getattr(value, "__self__", None)])
            case property():
                return self.value(value.fget)
        if isinstance(value, System) or (_is_own(type(value)) and not _is_ours(type(value))):
            return self.value([type(value), getattr(value, "__dict__", None)])
        return self.value(getattr(value, "__wrapped__", None)) if callable(value) else None


def _texts(paths: Iterable[Path], *always: str) -> list[str]:
    """Read these files and all that they import. A file of ours stands for what the file of its name was then."""
    released, ours, theirs = _released(), set(always), set[Path]()
    for path in paths:
        if path.is_relative_to(PACKAGE):
            ours.update(released["imports"].get(RENAMED.get(path.stem, path.stem), ()))
        else:
            theirs |= local_files(path)
    return sorted([*(released["texts"][name] for name in ours), *map(_read, theirs)])


@cache
def _released() -> Any:
    return json.loads(gzip.decompress(Path(__file__).with_name("first_release_sources.json.gz").read_bytes()))


def _is_ours(code: Code) -> bool:
    return getattr(code, "__module__", "").startswith(f"{PACKAGE.name}.")


def _is_own(code: Code) -> bool:
    if path := _file_of(code):
        return not is_library(path) or _is_ours(code)
    return isinstance(code, FunctionType) or getattr(code, "__module__", "") == "__main__"


def _read(path: Path) -> str:
    with tokenize.open(path) as file:
        return file.read()


def _file_of(code: Any) -> Path | None:
    """Return None for what was typed into a notebook or prompt, and for a file that is not Python."""
    with suppress(TypeError, OSError):
        path = code if isinstance(code, Path) else Path(inspect.getfile(code))
        is_launcher = getattr(code, "__module__", "") == "__main__" and is_library(path)
        return path.resolve() if path.is_file() and path.suffix.lower() == ".py" and not is_launcher else None
    return None


def _cells(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # it has no value yet
            yield None


def _placeless(code: CodeType) -> CodeType:
    constants = tuple(_placeless(each) if isinstance(each, CodeType) else each for each in code.co_consts)
    return code.replace(co_filename="", co_firstlineno=1, co_linetable=b"", co_consts=constants)


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))
