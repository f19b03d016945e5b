"""Where a function, class or module comes from: swarmboard, a library, or the user's own files."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from swarmboard.harness.util.imports import PACKAGE, is_library, local_files


def is_ours(definition: Any) -> bool:
    """Whether a function, class or module is part of swarmboard."""
    return package_of(definition) == PACKAGE.name


def package_of(code: Any) -> str:
    """Name the top-level package in which a function, class or module is defined."""
    return _module_name(code).partition(".")[0]


def is_installed(package: str) -> bool:
    """Whether a top-level name is that of a library. What a notebook or prompt defines has no file, and is not."""
    if package == "__main__":  # its file may be that of the notebook's launcher
        return False
    module = sys.modules.get(package)
    spec = getattr(module, "__spec__", None) if module or not package else find_spec(package)
    if spec and not spec.has_location and not spec.submodule_search_locations:
        return True  # built into the interpreter
    if file := getattr(module, "__file__", None) or (spec and spec.origin):
        return is_library(Path(file).resolve())
    folders = spec.submodule_search_locations or () if spec else ()  # a package without __init__.py
    return any(is_library(file) for folder in folders for file in islice(Path(folder).resolve().rglob("*.py"), 1))


def has_own_file(code: FunctionType | type | ModuleType) -> bool:
    """Whether code comes from a file of the user's, which can be loaded under any name, even that of a library."""
    if isinstance(code, type):
        return any(has_own_file(each) for each in vars(code).values() if isinstance(each, FunctionType))
    file = (code.__globals__ if isinstance(code, FunctionType) else vars(code)).get("__file__")
    return isinstance(file, str) and _is_own_file(file)


@lru_cache(maxsize=1024)
def _is_own_file(file: str) -> bool:
    return Path(file).is_file() and not is_library(Path(file).resolve())


def files_named_by(strings: Iterable[str]) -> set[Path]:
    """Return the user's files that an import by name may load, if the name is or starts like one of these strings."""
    found: set[Path] = set()
    for name in filter(str.isidentifier, {text.partition(".")[0] for text in strings}):
        with suppress(ValueError):  # a loaded module that no import can find
            if not is_installed(name) and (spec := find_spec(name)):
                files = (
                    file for folder in spec.submodule_search_locations or () for file in Path(folder).rglob("*.py")
                )
                found.update(files, [Path(spec.origin)] if spec.origin else [])
    return {each for file in found if _is_own_file(str(file)) for each in local_files(file.resolve())}


def files_imported_by(file: str | None) -> set[Path]:
    """Return the user's own files that a file imports, directly or not."""
    return local_files(path := Path(file).resolve()) - {path} if file and Path(file).is_file() else set()


def loaded_modules(files: set[Path]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the path and the globals of each of these files that has been imported."""
    names, found = tuple({file.name for file in files}), {}
    for name, module in sys.modules.copy().items() if files else ():
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file.endswith(names) and _resolved(file) in files:
            found[name] = file, vars(module)
    yield from (found[name] for name in sorted(found))


@cache  # every package has an `__init__.py`, and resolving them all again is most of the time of a fingerprint
def _resolved(file: str) -> Path:
    return Path(file).resolve()


def _module_name(code: Any) -> str:
    if isinstance(code, FunctionType):  # `functools.wraps` gives it the `__module__` of another function
        return str(code.__globals__.get("__name__", ""))
    return code.__name__ if isinstance(code, ModuleType) else str(getattr(code, "__module__", ""))
