"""The fingerprint of a system's or task's code, which holds its prompts too."""

import ast
import inspect
import marshal
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

from swarmboard.harness import search
from swarmboard.harness.hashing import digest, is_plain

HARNESS = Path(__file__).resolve().parent
PACKAGE = HARNESS.parent


def source_digest(*definitions: Any) -> str:
    """Of these files, or those that hold these functions and classes, and of the local modules that they import.
    A text counts as it is.

    The harness is left out, apart from its default prompts: it decides how a run goes, not what is answered.
    """
    files: set[Path] = set()
    texts = [_read(Path(search.__file__))]
    pending, seen = list(filter(None, definitions)), set()
    while pending:
        definition = pending.pop()
        if id(definition) in seen:
            continue
        seen.add(id(definition))
        if isinstance(definition, str):
            texts.append(definition)
            continue
        if isinstance(definition, partial):
            pending.append(definition.func)
            texts += [digest(name, value) for name, value in definition.keywords.items() if is_plain(value)]
            continue
        if path := _file_of(definition):
            files |= local_files(path)
        else:
            texts.append(_typed_source(definition))
        for name, value in _used(definition, with_globals=not path):
            if is_plain(value) and (not path or isinstance(value, str | int | float | tuple)):
                texts.append(digest(name, value))
            elif not is_plain(value) and _is_own(value, definition):
                pending.append(value)
    return digest(sorted([*texts, *map(_read, files)]))


def local_files(path: Path) -> set[Path]:
    """The file, and the modules beside it or in its package that it imports, directly or not."""
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    # Within a package, only that package is local: its neighbours are whatever else is installed.
    local = root if path.parent == root else root / path.relative_to(root).parts[0]
    ours = path.is_relative_to(PACKAGE)
    found, pending = set(), [path]
    while pending:
        file = pending.pop()
        if file not in found and file.is_relative_to(local) and not file.is_relative_to(HARNESS if ours else PACKAGE):
            found.add(file)
            if file != PACKAGE / "__init__.py":
                pending += _imported(file, [root] if ours else [root, path.parent])
    return found - {PACKAGE / "__init__.py"}


def _imported(path: Path, roots: list[Path]) -> Iterator[Path]:
    nodes: list[ast.AST] = []
    with suppress(SyntaxError):  # importing the file reports it
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    for node in nodes:
        if isinstance(node, ast.Import):
            bases, modules = roots, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            bases = [path.parents[node.level - 1]] if node.level else roots
            modules = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
        else:
            continue
        for parts in (module.split(".") for module in modules):
            for stem in (base.joinpath(*parts[: end + 1]) for base in bases for end in range(len(parts))):
                yield from (file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file())


def _read(path: Path) -> str:
    with tokenize.open(path) as file:
        return file.read()


def _file_of(definition: Any) -> Path | None:
    """None for what was typed into a notebook or prompt."""
    with suppress(TypeError, OSError):
        path = definition if isinstance(definition, Path) else Path(inspect.getfile(definition))
        return path.resolve() if path.is_file() else None
    return None


def _typed_source(definition: Any) -> str:
    if isinstance(definition, FunctionType):
        return marshal.dumps(_placeless(definition.__code__), 2).hex()
    return str(definition.__qualname__)


def _placeless(code: CodeType) -> CodeType:
    """Without the name of its cell, which changes whenever that is run."""
    constants = tuple(_placeless(each) if isinstance(each, CodeType) else each for each in code.co_consts)
    return code.replace(co_filename="", co_firstlineno=1, co_linetable=b"", co_consts=constants)


def _used(definition: Any, *, with_globals: bool) -> Iterator[tuple[str, Any]]:
    """What a function closes over. Where no file holds them, also its globals, or a class's members and bases."""
    if isinstance(definition, FunctionType):
        yield from inspect.getclosurevars(definition).nonlocals.items()
        names = _names(definition.__code__) if with_globals else set()
        yield from ((name, value) for name, value in definition.__globals__.items() if name in names)
    elif isinstance(definition, type):
        yield from ((base.__name__, base) for base in definition.__bases__)
        members = vars(definition).items() if with_globals else ()
        yield from ((name, getattr(value, "fget", value)) for name, value in members if name != "__firstlineno__")


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))


def _is_own(value: object, user: object) -> bool:
    """Whether it is code of the user's, or ours, and not of a library."""
    if not isinstance(value, FunctionType | type):
        return False
    path = _file_of(value)
    installed = path is None or ("site-packages" in path.parts or path.is_relative_to(Path(ast.__file__).parent))
    return value.__module__ == user.__module__ or not installed or bool(path and path.is_relative_to(PACKAGE))
