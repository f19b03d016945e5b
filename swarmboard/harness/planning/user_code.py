"""Importing a user's Python file."""

import ast
import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from swarmboard.harness.errors import BadInput, blamed_on
from swarmboard.harness.util.files import read_text
from swarmboard.harness.util.hashing import digest
from swarmboard.harness.util.imports import local_files

SOURCE_LIMIT_MB = 16


def definitions(path: Path, fits: Callable[[object], bool]) -> list[Any]:
    """Run a Python file, and return the values that it defines for which `fits` is true.

    Values that the file merely imports are returned only if it defines none of its own.
    """
    source, path = read_text(path, SOURCE_LIMIT_MB), path.resolve()
    module = ModuleType(f"{path.stem}_{digest(path)[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # where dataclasses and type hints look it up
    with blamed_on(f"{path.name} cannot be imported", BadInput), _as_script(path):
        exec(compile(source, path, "exec"), vars(module))
    imports = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom))
    imported = {alias.asname or alias.name for node in imports for alias in node.names}
    found = {name: value for name, value in vars(module).items() if fits(value)}
    return [value for name, value in found.items() if name not in imported] or list(found.values())


@contextmanager
def _as_script(path: Path) -> Iterator[None]:
    """Let a file import the modules beside it, as a script can.

    Those modules are imported afresh, so that an edit takes effect even in a notebook that has imported them before.
    """
    folder, files = str(path.parent), local_files(path) - {path}
    beside = {file.relative_to(folder).parts[0].removesuffix(".py") for file in files if file.is_relative_to(folder)}
    beside -= sys.stdlib_module_names  # another system's folder may have a module of the same name
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in beside or (
            name != "__main__" and Path(getattr(module, "__dict__", {}).get("__file__") or "") in files
        ):
            del sys.modules[name]
    importlib.invalidate_caches()
    sys.path.insert(0, folder)
    no_bytecode = sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # cached bytecode would hide an edit that is made within the same second
    try:
        yield
    finally:
        sys.dont_write_bytecode = no_bytecode
        sys.path.remove(folder)
        if folder not in sys.path:
            sys.path.append(folder)  # for imports inside functions; last, so that it hides no library
