"""The fingerprint of a system's or task's code, which holds its prompts too."""

import inspect
import marshal
import re
import tokenize
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from swarmboard.harness import search
from swarmboard.harness.contracts import System
from swarmboard.harness.hashing import digest, is_plain
from swarmboard.harness.local_modules import PACKAGE, is_library, local_files

Code = FunctionType | type | ModuleType
UNCHANGING = (str, int, float, tuple, frozenset, re.Pattern, partial, System, FunctionType, type)


def source_digest(*definitions: Any) -> str:
    """Of these functions, classes and Python files, of what they use, and of the default prompts."""
    walk = _Walk()
    inner = (getattr(each, "func", each) for each in definitions)  # these count even if they are installed
    described = [walk.code(each) for each in inner if isinstance(each, Code | Path)]
    described += [getattr(each, "__qualname__", None) for each in definitions]
    described += [walk.value(each) for each in definitions if not isinstance(each, Path)]
    return digest(described, sorted(map(_read, {Path(search.__file__), *walk.files})))


def as_imported(*functions: Any) -> str:
    """For a decorator to keep among `sources`, so that old code never runs under an edited file's fingerprint."""
    paths = filter(None, (_file_of(getattr(each, "func", each)) for each in functions))
    return digest(sorted(map(_read, {file for path in paths for file in local_files(path)})))


class _Walk:
    """Code in a file counts by that file. What was typed into a notebook counts by its bytecode and its globals."""

    def __init__(self) -> None:
        self.files: set[Path] = set()
        self._seen: dict[int, object] = {}

    def code(self, code: Code | Path) -> Any:
        if id(code) in self._seen:
            return None
        self._seen[id(code)] = code
        if path := _file_of(code):
            self.files |= local_files(path)
        if isinstance(code, type):
            members = {} if path else {name: each for name, each in vars(code).items() if name != "__firstlineno__"}
            return self.value([members, code.__bases__])
        if not isinstance(code, FunctionType):
            return None
        closed_over = dict(zip(code.__code__.co_freevars, _cells(code), strict=True))
        if path:  # what can change there is more often a log or a client than a setting
            return self.value({name: each for name, each in closed_over.items() if isinstance(each, UNCHANGING)})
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


def _is_ours(code: Code) -> bool:
    return getattr(code, "__module__", "").startswith(f"{PACKAGE.name}.")


def _is_own(code: Code) -> bool:
    """Whether it is the user's or ours, and no library's."""
    if path := _file_of(code):
        return not is_library(path) or _is_ours(code)
    return isinstance(code, FunctionType) or getattr(code, "__module__", "") == "__main__"


def _read(path: Path) -> str:
    with tokenize.open(path) as file:
        return file.read()


def _file_of(code: Any) -> Path | None:
    """None for what was typed into a notebook or prompt."""
    with suppress(TypeError, OSError):
        path = code if isinstance(code, Path) else Path(inspect.getfile(code))
        is_launcher = getattr(code, "__module__", "") == "__main__" and is_library(path)  # of the prompt or notebook
        return path.resolve() if path.is_file() and not is_launcher else None
    return None


def _cells(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # not assigned yet
            yield None


def _placeless(code: CodeType) -> CodeType:
    """Without the name of its cell, which changes whenever that is run."""
    constants = tuple(_placeless(each) if isinstance(each, CodeType) else each for each in code.co_consts)
    return code.replace(co_filename="", co_firstlineno=1, co_linetable=b"", co_consts=constants)


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))
