"""How the objects at the top level of a user's files were made, which tells more than a library's object shows."""

import ast
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from swarmboard.harness.planning.identity import syntax
from swarmboard.harness.planning.identity.origins import files_imported_by, loaded_modules

Globals = dict[str, Any]
READERS = {"open", "read", "read_text", "read_bytes", "read_csv", "read_json", "read_parquet", "load", "loadtxt"}
READERS |= {"environ", "getenv", "dotenv_values", "argv", "parse_args", "parse_known_args"}
"""The usual names by which code takes in a file, the environment or the command line."""


class Setups:
    """The top-level statements of the files that have been entered, by the object that each makes or configures."""

    def __init__(self) -> None:
        self._files: set[str] = set()
        self._statements: dict[int, list[tuple[ast.stmt, Globals]]] = {}
        self._loaded: set[int] = set()
        self._top_level: list[tuple[set[str], set[str], Globals]] = []
        """For each top-level statement: the names that it uses, those that it sets up, and its file's globals."""

    def enter(self, file: str, namespace: Globals) -> None:
        """Read this file, and the user's files that it imports."""
        if file in self._files or not Path(file).is_file():
            return
        for path, names in ((file, namespace), *loaded_modules(files_imported_by(file))):
            for top in syntax.statements_of(path) if path not in self._files else ():
                made = list(_made_by(top))
                self._top_level.append((_names_in(top), {name for name, _ in made}, names))
                for name, statement in made:
                    if getattr(statement, "decorator_list", True):  # a plain definition holds nothing but its code
                        for value in _find(name, names):
                            self._statements.setdefault(id(value), []).append((statement, names))
            self._files.add(path)
        self._find_loaded()

    def of(self, value: Any) -> list[tuple[ast.stmt, Globals]]:
        """Return the statements that make or configure an object, each with the globals of its file.

        For example, `client = Client(retries=3)`, `client.timeout = 5` and `client.connect()` all go with the client.
        """
        return self._statements.get(id(value), [])

    def is_loaded(self, value: Any) -> bool:
        """Whether a global may hold data from a file, the environment or the command line, which its code omits."""
        return id(value) in self._loaded and not isinstance(value, FunctionType | ModuleType | None)

    def _find_loaded(self) -> None:
        """Follow data from the statements that read it to those that use what these set up, and so on."""
        sources, size = set(READERS), 0
        while size < len(sources):
            size = len(sources)
            for used, made, namespace in self._top_level:
                if used & sources:
                    values = {name: value for name in made for value in _find(name, namespace)}
                    self._loaded.update(map(id, values.values()))
                    sources |= {name for name, value in values.items() if not isinstance(value, ModuleType)}


def _made_by(node: ast.AST) -> Iterator[tuple[str, ast.stmt]]:
    """Yield the statements that make or configure something, each with its name. That of a class's member is dotted."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            yield node.name, node
        case ast.ClassDef():
            yield node.name, node
            yield from ((f"{node.name}.{name}", found) for each in node.body for name, found in _made_by(each))
        case ast.Assign(targets):
            parts = (part for target in targets for part in getattr(target, "elts", [target]))
            yield from ((_subject(part), node) for part in parts)
        case ast.AnnAssign(subject) | ast.AugAssign(subject) | ast.Expr(ast.Call() as subject):
            yield _subject(subject), node
        case _:
            yield from (found for child in ast.iter_child_nodes(node) for found in _made_by(child))


def _subject(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "id", "")


@lru_cache(maxsize=4096)  # a file's statements are parsed once, and read for every fingerprint
def _names_in(statement: ast.stmt) -> set[str]:
    return {getattr(node, "id", None) or getattr(node, "attr", "") for node in ast.walk(statement)}


def _find(name: str, namespace: Globals) -> list[Any]:
    """Return a list with the value of a dotted name, or an empty one."""
    first, _, rest = name.partition(".")
    if first not in namespace:
        return []
    return _find(rest, getattr(namespace[first], "__dict__", {})) if rest else [namespace[first]]
