"""A hash of what a user's code does: its functions and classes, and every value that they can reach.

The walk starts at the objects that are in memory, not at files. So it sees the data that a factory gave to a closure,
and it does not see comments, unused code, or where anything is defined.
"""

import ast
import builtins
import logging
import os.path
import re
import sys
from collections import ChainMap, UserDict, deque
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, time, timedelta
from enum import Enum
from functools import cached_property, partial, partialmethod
from numbers import Number
from pathlib import Path, PurePath
from types import BuiltinFunctionType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter

from swarmboard.harness.contracts import System
from swarmboard.harness.planning.identity import syntax
from swarmboard.harness.planning.identity.generated import declarations_of
from swarmboard.harness.planning.identity.origins import (
    files_imported_by,
    files_named_by,
    has_own_file,
    is_installed,
    is_ours,
    package_of,
)
from swarmboard.harness.planning.identity.setups import Globals, Setups
from swarmboard.harness.planning.identity.values import (
    array_digest,
    attributes_of,
    bulk_digest,
    closure_of,
    in_stable_order,
    innermost,
    is_record,
    object_behind,
    pickle_digest,
)
from swarmboard.harness.planning.identity.wording import Wording
from swarmboard.harness.util.hashing import digest
from swarmboard.harness.util.imports import PACKAGE

SCALARS = (type(None), Number, bytes, range, date, time, timedelta)
TABLES = (dict, MappingProxyType, UserDict, ChainMap)  # not every Mapping, because os.environ is one
COLLECTIONS: tuple[type[Any], ...] = (
    list,
    tuple,
    deque,
    set,
    frozenset,
    type({}.keys()),
    type({}.values()),
    type({}.items()),
)
REVISIONS = dict.fromkeys(
    ("Question", "QuestionProblem", "ChoiceProblem", "Verbatim", "thoughts", "judge", "read_verdict"), 2
)
"""The revision of each class, function or module of ours whose behaviour has changed since the first release.

Raise a name's number when its behaviour changes. Only the runs of users' code that uses it then start again.
"""
Code = FunctionType | type | ModuleType


def code_digest(*definitions: Any) -> str:
    """Hash these functions, classes and values, together with all that they use.

    Library code counts by its name alone, unless it is in the same package as one of the definitions.
    """
    return _Walk(definitions).digest()


def data_digest(value: Any) -> str:
    """Hash the data in an object, without the code of its classes or the folders of the paths that it holds."""
    return _DataWalk((value,)).digest()


def uses_loaded_data(*definitions: Any) -> bool:
    """Whether this code uses a global that may have been read from a file, the environment or the command line."""
    (walk := _Walk(definitions)).digest()
    return walk.met_loaded_data


def revisions_used(*definitions: Any) -> dict[str, int]:
    """Return the part of `REVISIONS` that this code uses."""
    (walk := _Walk(definitions)).digest()
    return walk.revisions


class _Walk:
    """Objects are numbered when first met and described later, which copes with cycles and with long chains."""

    def __init__(self, definitions: tuple[Any, ...]) -> None:
        self.pending: deque[Any] = deque()
        self.wording = Wording()
        self.met_loaded_data = False
        self.revisions: dict[str, int] = {}
        self._definitions = definitions
        self._numbered: dict[int, tuple[int, Any]] = {}
        homes = {package_of(each) for each in map(innermost, definitions) if isinstance(each, FunctionType | type)}
        self._own_packages = dict.fromkeys(homes - {PACKAGE.name, *sys.stdlib_module_names}, True)
        self._folders: set[str] = set()
        self._setups = Setups()

    def digest(self) -> str:
        described = [self.describe(self._definitions)]
        while self.pending:
            while self.pending:
                described.append(self.contents(self.pending.popleft()))
            described += map(self.describe, self.wording.observable_objects())
        # Files are hashed and not imported, because a string may name a script by chance.
        imports_by_name = self.wording.attributes & {"import_module", "__import__"}
        files = files_named_by(self.wording.strings) if imports_by_name else ()
        return digest(described, self.wording.observable_text(), *sorted(map(syntax.file_digest, files)))

    def describe(self, value: Any) -> Any:
        """Return a description of an immutable value, or the number of any other object, which joins `pending`."""
        self.met_loaded_data |= self._setups.is_loaded(value)
        if self._own_class(value) is None and not isinstance(value, Enum) and (plain := self._immutable(value)):
            return plain[0]
        if id(value) not in self._numbered:
            self._numbered[id(value)] = len(self._numbered), value  # holding it keeps its id from being reused
            self.pending.append(value)
        return self._numbered[id(value)][0]

    def _immutable(self, value: Any) -> list[Any]:
        """Return a list with the description of a value that cannot change, or an empty one for any other."""
        match value:
            case str() | PurePath():
                self.wording.note_string(str(value))
                return [self._placeless(str(value))]
            case tuple():
                return [["tuple", None, *map(self.describe, value)]]
            case re.Pattern():
                return [["pattern", ascii(value.pattern), value.flags]]
        if isinstance(value, SCALARS):
            return [[ascii(value)]]
        return [["hint", self.describe((get_origin(value), *get_args(value)))]] if get_args(value) else []

    def contents(self, value: Any) -> Any:
        """Describe one pending object. Whatever it refers to is numbered, and is described in its own turn."""
        match value:
            case FunctionType() | type() | ModuleType() if is_ours(value):
                if (name := value.__name__.rpartition(".")[2]) not in REVISIONS:
                    return ["swarmboard", name]
                self.revisions[name] = REVISIONS[name]
                return ["swarmboard", name, REVISIONS[name]]
            case FunctionType() | type() | ModuleType() if not self._is_own(value):
                return self._library_code(value)
            case FunctionType():
                return self._function(value)
            case type():
                return self._class(value)
            case ModuleType():
                self._enter(vars(value).get("__file__") or "", vars(value))
                return self._items({name: each for name, each in vars(value).items() if not name.startswith("__")})
            case System():
                self.revisions |= {value.name: value.version} if value.version > 1 else {}
                return self.describe((value.version, value.solve, value.fit, dict(value.fixed), value.sources))
            case partial() | partialmethod():
                self.wording.keywords.update(value.keywords)
                return self.describe((value.func, value.args, value.keywords))
            case MethodType() | staticmethod() | classmethod():
                return self.describe((type(value).__name__, value.__func__, getattr(value, "__self__", None)))
            case BuiltinFunctionType():  # a method such as "{}".format carries its object
                self.wording.attributes.add(value.__name__)
                return [value.__name__, self.describe(object_behind(value))]
            case property():
                return self.describe((value.fget, value.fset))
            case cached_property():
                return self.describe((value.func,))
            case Enum():
                return self.describe((type(value), value.name, value.value))
            case TypeAdapter():  # the rest of it holds addresses in memory
                self.wording.attributes.add("TypeAdapter")
                return self.describe((value._type, value._config))
            case logging.Logger():
                return "logger"
        return bulk_digest(value) or self._instance(value)

    def _instance(self, value: Any) -> Any:
        own, state = self._own_class(value), attributes_of(value)
        if isinstance(value, TABLES):
            return ["table", own, self._items(state) or None, self._items(value)]
        if isinstance(value, COLLECTIONS):
            kind, members = ("set", in_stable_order(value)) if isinstance(value, set | frozenset) else ("list", value)
            return [kind, own, self._items(state) or None, *map(self.describe, list(members))]
        if own is not None or is_record(value):
            return [self.describe(type(value)), self._items(state), self._immutable(value), array_digest(value)]
        return self._library_object(value)

    def _library_object(self, value: Any) -> Any:
        """Describe a library's object by its public settings and by how it was made; its inner state may vary."""
        if contents := array_digest(value):
            return contents
        settings, made = self._settings(attributes_of(value)), self._setup_of(value)
        if "__wrapped__" not in settings and (not made or self._setups.is_loaded(value)):
            made.append(pickle_digest(value, lambda part: self.describe(part) if self._is_own_code(part) else None))
        return [self.describe(type(value)), self._items(settings), made]

    def _library_code(self, code: Code) -> Any:
        if not isinstance(code, FunctionType):
            self.wording.attributes.add(code.__name__)
            is_configurable = package_of(code) not in sys.stdlib_module_names - {"random"}
            return [package_of(code), code.__name__, self._setup_of(code) if is_configurable else []]
        self.wording.attributes.add(code.__code__.co_name)
        given = tuple(filter(self._is_setting, closure_of(code).values()))  # as to a library's decorator
        settings = self._items(self._settings(vars(code)))
        return [package_of(code), code.__code__.co_name, self.describe(given), self._setup_of(code), settings]

    def _settings(self, attributes: Mapping[str, Any]) -> dict[str, Any]:
        """Select what a user may have given to a library's object or function, including the function that it wraps."""
        return {
            name: each
            for name, each in attributes.items()
            if name == "__wrapped__" or (not name.startswith("_") and self._is_setting(each))
        }

    def _function(self, function: FunctionType) -> Any:
        code, namespace = function.__code__, function.__globals__
        self._enter(code.co_filename, namespace)
        self.wording.note_definition(function)
        outside = _lookup(syntax.global_names(code), namespace) | closure_of(function)
        body = None
        with suppress(RecursionError):  # an expression of hundreds of terms
            body = (node := syntax.syntax_of(function)) and self._canonical(outside, namespace).function(node)
        if not body:
            self.wording.attributes.update(syntax.attribute_names(code))
            self.wording.keywords.add(None)
            for text in syntax.strings_in(code):
                self.wording.note_string(text)
                self.wording.docstrings.append(text)
            imports = [self._imported(each, namespace) for each in syntax.import_statements(code)]
            body = [syntax.bytecode(code), self._items(outside), imports]
        if {"globals", "eval", "exec"} & outside.keys() or {"modules", "__name__"} <= syntax.attribute_names(code):
            # Any global may then be reached by its name, as in `getattr(sys.modules[__name__], name)`.
            body.append(self.describe(sys.modules.get(namespace.get("__name__", ""))))
        attributes = {name: each for name, each in vars(function).items() if not name.startswith("__")}
        defaults = function.__defaults__, tuple((function.__kwdefaults__ or {}).items())
        return [body, self.describe(defaults), self._items(attributes)]

    def _class(self, cls: type) -> Any:
        self.wording.note_definition(cls)
        members = {name: each for name, each in sorted(vars(cls).items()) if self._is_written(name, each)}
        bases = tuple(base for base in (*cls.__bases__, *filter(self._is_own, [type(cls)])) if base is not object)
        return [self.describe(bases), self._items(members | declarations_of(cls, self._is_own_code))]

    def _is_written(self, name: str, member: Any) -> bool:
        """Whether a member of a class is its author's, and not one that Python or a library has added."""
        if isinstance(function := innermost(member), FunctionType):
            is_generated = "__create_fn__" in function.__code__.co_qualname or name.startswith("__annotate")
            return not is_generated and (self._is_own(function) or not name.startswith("_"))
        is_added = (name.startswith("_") and name.endswith("_")) or name.startswith("_abc_")
        return not is_added and not type(member).__name__.endswith(("_descriptor", "_tuplegetter"))

    def _canonical(self, outside: Mapping[str, Any], namespace: Globals) -> syntax.Canonical:
        def can_look_into(module: ModuleType) -> bool:
            return is_ours(module) or self._is_own(module)

        imported = partial(self._imported, namespace=namespace)
        return syntax.Canonical(outside, self.describe, can_look_into, imported, self.wording)

    def _imported(self, statement: ast.Import | ast.ImportFrom, namespace: Globals) -> Any:
        """Describe an import inside a function. One of the user's own modules is imported now, to see what it holds."""
        origin, names = getattr(statement, "module", None), [each.name for each in statement.names]
        written, packages = [origin, *names], [name.partition(".")[0] for name in ([origin] if origin else names)]
        if not getattr(statement, "level", 0) and not any(map(self._is_own_package, packages)):
            return written
        bound: Globals = {}
        try:
            exec(ast.unparse(statement), {name: namespace.get(name) for name in ("__name__", "__package__")}, bound)
        except (Exception, SystemExit):  # as where only the nodes of a cluster have what the module needs
            return [written, sorted(map(syntax.file_digest, files_imported_by(namespace.get("__file__"))))]
        return self.describe(tuple(bound.values()))

    def _enter(self, file: str, namespace: Globals) -> None:
        if Path(file).is_file():
            self._folders.add(f"{Path(file).absolute().parent}")
            self._setups.enter(file, namespace)

    def _setup_of(self, value: Any) -> list[Any]:
        described = []
        for statement, namespace in self._setups.of(value):
            names = (node.id for node in ast.walk(statement) if isinstance(node, ast.Name))
            described.append(self._canonical(_lookup(list(names), namespace), namespace).of(statement))
        return described

    def _items(self, table: Mapping[Any, Any]) -> list[Any]:
        """Describe the entries of a table in their order, which a prompt that is made from it follows."""
        return [[self.describe(key), self.describe(value)] for key, value in list(table.items())]

    def _placeless(self, text: str) -> str:
        """Make a path relative to the user's files, since one made from `__file__` changes when they are moved."""
        for folder in sorted(self._folders) if text.startswith("/") else ():
            if text == folder or text.startswith(f"{folder}/"):
                return f"<here>{text.removeprefix(folder)}"
        return text

    def _is_setting(self, value: Any) -> bool:
        plain: tuple[Any, ...] = (*SCALARS, *TABLES, *COLLECTIONS, str, PurePath, Enum, partial)
        is_own = self._is_own_code(value) or self._is_own_code(type(value))
        return is_own or isinstance(value, plain) or is_record(value)

    def _is_own_code(self, value: Any) -> bool:
        return isinstance(code := innermost(value), FunctionType | type) and self._is_own(code)

    def _own_class(self, value: Any) -> int | None:
        cls = type(value)
        is_own = cls.__module__ != "builtins" and not is_ours(cls) and self._is_own(cls)
        return self.describe(cls) if is_own else None

    def _is_own(self, code: Code) -> bool:
        return self._is_own_package(package_of(code)) or has_own_file(code)

    def _is_own_package(self, name: str) -> bool:
        if name not in self._own_packages:
            self._own_packages[name] = not is_installed(name)
        return self._own_packages[name]


class _DataWalk(_Walk):
    def contents(self, value: Any) -> Any:
        return None if isinstance(value, Code) else super().contents(value)

    def _placeless(self, text: str) -> str:
        return PurePath(text).name if text.startswith("/") and os.path.exists(text) else text  # noqa: PTH110


def _lookup(names: list[str], namespace: Globals) -> dict[str, Any]:
    """Look up global names. An undefined one stands for itself, as do `__name__` and `__file__`, which moves change."""
    return {
        name: name.strip("_")
        if name in ("__name__", "__file__")
        else namespace.get(name, vars(builtins).get(name, name))
        for name in names
    }
