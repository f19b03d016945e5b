"""Python syntax without what cannot change its behaviour: comments, docstrings, layout and the names of variables."""

import ast
import dis
import linecache
import tokenize
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from swarmboard.harness.planning.identity.wording import Wording
from swarmboard.harness.util.hashing import digest

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
IGNORED_FIELDS = {"ctx", "kind", "type_comment", "type_params", "type_ignores", "returns"}
NAME_FIELDS = {"name", "names", "rest"}
"""The fields that hold a variable's name in `def`, `class`, `except`, `global`, `nonlocal` and `match`."""


@dataclass
class Canonical:
    """Turns one function or statement into nested lists, which are equal for code that differs only in wording.

    A variable of the code's own becomes a number, in order of appearance. A name from outside becomes a description
    of its value, so it does not matter what a constant or helper is called, or which file it is in.
    """

    outside: Mapping[str, Any]
    """The values of the global and enclosing variables that the code uses."""
    describe: Callable[[Any], Any]
    can_look_into: Callable[[ModuleType], bool]
    """Whether `module.name` should be described by its value. If not, it counts as it is written."""
    imported: Callable[[ast.Import | ast.ImportFrom], Any]
    """Describes what an import statement inside the code brings in."""
    wording: Wording
    _numbers: dict[str, int] = field(default_factory=dict)

    def of(self, node: Any) -> Any:
        match node:
            case list():
                self.wording.docstrings += filter(None, map(_docstring, node))
                return [self.of(each) for each in node if _has_effect(each)]
            case ast.Constant(value):
                self.wording.note_string(value if isinstance(value, str) else "")
                return ascii(value)
            case ast.Name() | ast.Attribute() if found := self._value_of(node):
                self.wording.names.append(ast.unparse(node))
                # A name may be a global in one scope and a local in another.
                return [self.describe(found[0]), self._numbers.get(getattr(node, "id", ""))]
            case ast.Name(name):
                return self._number(name)
            case ast.arg(name):
                self.wording.parameters.append(name)
                return self._number(name)
            case ast.Import(names) | ast.ImportFrom(names=names):
                bound = [self._number(each.asname or each.name.partition(".")[0]) for each in names]
                return ["import", bound, self.imported(node)]
            case ast.ClassDef(body=body):  # its members are reached as attributes, so their names count
                title = [node.name, ast.get_docstring(node)] if node.bases else []  # as of a pydantic schema
                return [self._fields(node), _without_docstrings(body), title]
            case ast.Attribute(attr=attribute):
                self.wording.attributes.add(attribute)
            case ast.keyword(keyword):
                self.wording.keywords.add(keyword)
        return self._fields(node) if isinstance(node, ast.AST) else node

    def function(self, node: Function) -> Any:
        """Describe a function without its name, decorators and defaults, which the function object already reflects."""
        given = node.args
        groups = given.posonlyargs, given.args, given.vararg, given.kwonlyargs, given.kwarg
        return [type(node).__name__, *map(self.of, groups), self.of(node.body)]

    def _fields(self, node: ast.AST) -> list[Any]:
        described: list[Any] = [type(node).__name__]
        for name, value in _fields(node):
            if name not in NAME_FIELDS:
                described.append([name, self.of(value)])
            else:
                described.append(list(map(self._number, [value] if isinstance(value, str) else value)))
        return described

    def _number(self, name: str) -> int:
        self.wording.names.append(name)
        return self._numbers.setdefault(name, len(self._numbers))

    def _value_of(self, node: ast.expr) -> list[Any]:
        """Return a list with the value that a name or dotted name has outside the code, or an empty one."""
        match node:
            case ast.Name(name) if name in self.outside:
                return [self.outside[name]]
            case ast.Attribute(owner, name, ast.Load()):
                for module in self._value_of(owner):
                    if isinstance(module, ModuleType) and self.can_look_into(module) and hasattr(module, name):
                        return [getattr(module, name)]
        return []


def file_digest(path: Path) -> str:
    """Hash a Python file without its comments, docstrings and layout, and any other file as it is."""
    content = path.read_bytes()
    with suppress(SyntaxError, ValueError):
        if path.suffix == ".py":
            return digest(_without_docstrings(ast.parse(content)))
    return digest(content.hex())


def syntax_of(function: FunctionType) -> Function | None:
    """Find the syntax tree of a function. Return None if it has no source, or that was edited since the import."""
    code = function.__code__
    tree, compiled = _parsed(source_of(code.co_filename))
    own = bytecode(code)
    lines = [line for line, other in compiled.get(code.co_name, ()) if other == own]
    found = [
        node
        for node in _functions_in(tree)
        if getattr(node, "name", "<lambda>") == code.co_name
        if _first_line(node) == (lines[0] if lines else None)
    ]
    return found[0] if len(found) == 1 else None  # two lambdas on one line cannot be told apart


@lru_cache(maxsize=256)
def _functions_in(tree: ast.Module) -> list[Function]:
    return [node for node in ast.walk(tree) if isinstance(node, Function)]


def bytecode(code: CodeType) -> str:
    """Hash what compiled code does. Unlike its syntax tree, this differs between versions of Python."""
    instructions = [each for each in dis.get_instructions(code) if each.opname not in ("NOP", "EXTENDED_ARG")]
    offsets = [each.offset for each in instructions]

    def place(target: int) -> int:
        return sum(offset < target for offset in offsets)

    def operand(instruction: dis.Instruction) -> Any:
        if instruction.opcode in dis.hasjrel:
            return place(instruction.argval)
        if isinstance(instruction.argval, CodeType):
            return bytecode(instruction.argval)
        if instruction.opcode in dis.hasconst:
            constant = code.co_consts[instruction.arg or 0]
            return sorted(map(ascii, constant)) if isinstance(constant, frozenset) else ascii(constant)
        return instruction.argrepr or instruction.arg

    signature = code.co_varnames, code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
    handlers = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    guarded = [list(map(place, (each.start, each.end, each.target))) for each in handlers]  # what each `try` covers
    return digest(signature, [(each.opname, operand(each)) for each in instructions], guarded)


def global_names(code: CodeType) -> list[str]:
    """List the globals and built-ins that the code uses, in the functions that it defines too."""
    uses = ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL")
    names = (each.argval for part in _nested(code) for each in dis.get_instructions(part) if each.opname in uses)
    return list(dict.fromkeys(names))


def attribute_names(code: CodeType) -> set[str]:
    return {name for part in _nested(code) for name in part.co_names}


def strings_in(code: CodeType) -> list[str]:
    """List the strings in compiled code, including the docstrings of the functions that it defines."""
    return [each for part in _nested(code) for each in part.co_consts if isinstance(each, str)]


def import_statements(code: CodeType) -> Iterator[ast.Import | ast.ImportFrom]:
    """Recover the import statements of a function that has no source."""
    for part in _nested(code):
        instructions = [each for each in dis.get_instructions(part) if each.opname != "EXTENDED_ARG"]
        for level, names, module in zip(instructions, instructions[1:], instructions[2:], strict=False):
            if module.opname == "IMPORT_NAME" and names.argval:
                yield ast.ImportFrom(module.argval or None, list(map(ast.alias, names.argval)), level.argval)
            elif module.opname == "IMPORT_NAME":
                yield ast.Import([ast.alias(module.argval)])


def statements_of(file: str) -> list[ast.stmt]:
    """Return the top-level statements of a file."""
    return _parsed(source_of(file))[0].body


def source_of(file: str) -> str:
    """Read a file or notebook cell as it is now. It is empty for code that was typed at a prompt."""
    try:
        with tokenize.open(file) as source:
            return source.read()
    except (OSError, SyntaxError, ValueError):
        return "".join(linecache.getlines(file))


@lru_cache(maxsize=256)
def _parsed(source: str) -> tuple[ast.Module, dict[str, list[tuple[int, str]]]]:
    """Return the syntax tree, and for each function name the first line and bytecode of every function so named."""
    compiled: dict[str, list[tuple[int, str]]] = {}
    try:
        with warnings.catch_warnings(action="ignore"):  # the import has shown them already
            tree = ast.parse(source)
            module = compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except (SyntaxError, ValueError):
        return ast.Module([], []), compiled
    for code in _nested(module):
        compiled.setdefault(code.co_name, []).append((code.co_firstlineno, bytecode(code)))
    return tree, compiled


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    yield from (inner for each in code.co_consts if isinstance(each, CodeType) for inner in _nested(each))


def _first_line(node: Function) -> int:
    return int(min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))))


def _fields(node: ast.AST) -> Iterator[tuple[str, Any]]:
    """Empty fields are left out, because newer versions of Python add some."""
    return (
        (name, value) for name, value in ast.iter_fields(node) if name not in IGNORED_FIELDS and value not in (None, [])
    )


def _docstring(node: object) -> str | None:
    match node:
        case ast.Expr(ast.Constant(str(text))):
            return text
    return None


def _has_effect(node: object) -> bool:
    return _docstring(node) is None and not isinstance(node, ast.Pass)


def _without_docstrings(node: Any) -> Any:
    if isinstance(node, list):
        return [_without_docstrings(each) for each in node if _has_effect(each)]
    if isinstance(node, ast.AST):
        return [type(node).__name__, *([name, _without_docstrings(value)] for name, value in _fields(node))]
    return ascii(node)
