"""Extracting the Python program from a reply, and the examples from a docstring. Code is parsed here, never run."""

import ast
import inspect
import re
import textwrap
import warnings
from contextlib import suppress
from itertools import takewhile

LONGEST_PROGRAM, DEEPEST_PROGRAM = 100_000, 150
LONG_NUMBER = re.compile(r"\b0[xob]\w{3000}", re.IGNORECASE)
FENCE = re.compile(r"^[ \t]*```[^`\n]*$|```[ \t]*(?:python3?|py)\b|```[ \t]*\r?$", re.MULTILINE | re.I)
CODE_START = re.compile(r"^(?:def |class |import \w|from [\w.]+ import |@\w)", re.MULTILINE)
TOP_LEVEL = re.compile(r"[^\s#)\]}]")
NAMED = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
DEFINITIONS = (ast.Import, ast.ImportFrom, *NAMED)
MOST_CUTS = 5
"""How many times `_trim` shortens code that does not parse before it gives up."""


def parse(code: str) -> ast.Module | None:
    """Return the code's syntax tree, or None if it is invalid or too long.

    Code that is nested too deeply or has a huge number also gives None, because `ast.dump` could not print its tree.
    """
    if len(code) > LONGEST_PROGRAM or LONG_NUMBER.search(code):
        return None
    with warnings.catch_warnings(action="ignore"), suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        level: list[ast.AST] = [tree := ast.parse(code)]
        for _ in range(DEEPEST_PROGRAM):
            if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
                return tree
    return None


def extract(reply: str, stub: str, name: str) -> str | None:
    """Return the code that implements the function `name` when it is written after `stub`, or None.

    This is the last code block that defines the function, together with any other blocks that hold only helpers and
    imports. If no block defines it, it is the last block that can serve as the function's body.
    """
    reply = re.sub(r"^ (?=\S)", "", reply)  # one leading space comes from the tokenizer, and is not indentation
    parts = [part.strip("\r\n") for part in FENCE.split(reply)]
    blocks = parts[1::2]
    if parts[0][:1] in (" ", "\t") or not any(block.strip() for block in blocks):
        blocks.insert(0, parts[0])  # a reply that continues the stub has no code fence before its code
    programs = [_as_program(block) for block in blocks]
    for index in reversed(range(len(programs))):
        if _defines(programs[index], name):
            helpers = [code for code in programs[:index] if _only_helpers(code, name)]
            later = [code for code in programs[index + 1 :] if _only_helpers(code, name)]
            whole = "\n\n".join([*helpers, _without_usage(programs[index], name), *later])
            return whole if len(whole) <= LONGEST_PROGRAM else None
    for block in reversed(blocks):
        body = _trim(block if block[:1] in (" ", "\t") else textwrap.indent(block, "    "), before=stub)
        if re.search(r"^[ \t].*\b(?:return|yield)\b", body, re.MULTILINE) and not _redefines(body, name):
            return body
    return None


def extract_whole(reply: str, name: str) -> str | None:
    """Return the program of a reply to a problem that has no stub, or None.

    If no code block defines `name`, it is the last block that defines anything, so that the tests can say what is
    missing. A block of code that does not parse counts too, unless the output limit has cut it off.
    """
    if name and (found := extract(reply, "", name)) and _defines(found, name):
        return found
    parts = FENCE.split(reply)
    blocks = [textwrap.dedent(block).strip("\r\n") for block in parts[1::2] or parts]
    programs = [
        code for code in map(_as_program, blocks) if CODE_START.search(code) or re.search(r"^\w+ = ", code, re.M)
    ]
    closed = [block for block in blocks[: (len(parts) - 1) // 2] if CODE_START.search(block)]
    return next((code for code in reversed(programs or closed) if len(code) <= LONGEST_PROGRAM), None)


def _as_program(block: str) -> str:
    """Return a block as top-level code without the prose around it, or "" if it holds no such code."""
    code = textwrap.dedent(block)
    if parse(code):
        return code
    start = CODE_START.search(code)
    return _trim(code[start.start() :]) if start and not block[:1].isspace() else ""


def _trim(code: str, before: str = "") -> str:
    """Cut off trailing top-level text until the code parses after `before`, or return "" if it never does.

    This removes prose after the code, or a statement that the output limit has cut short.
    """
    for _ in range(MOST_CUTS):
        lines = code.split("\n")
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(before + code[:LONGEST_PROGRAM])
        except SyntaxError as error:
            at = (error.lineno or 1) - before.count("\n")
            cut = max((index for index, line in enumerate(lines[:at]) if TOP_LEVEL.match(line)), default=0)
            code = "\n".join(lines[:cut]).rstrip()
        except (ValueError, RecursionError, MemoryError):
            break
        else:
            return code if len(code) <= LONGEST_PROGRAM else ""
    return ""


def _defines(code: str, name: str) -> bool:
    """Return whether the code defines the function at its top level, with more than a docstring in it."""
    tree = parse(code)
    statements = tree.body if tree else []
    # A `return` outside any function shows that the code is a function's body, whatever it defines.
    if any(isinstance(node, ast.Return) for node in statements):
        return False
    named = (node for node in statements if isinstance(node, NAMED) and node.name == name)
    return any(len(definition.body) > bool(ast.get_docstring(definition)) for definition in named)


def _redefines(body: str, name: str) -> bool:
    """Return whether a supposed body only defines the function again, and itself returns nothing."""
    return body.lstrip().startswith(f"def {name}(") and not re.search(r"^ {4}return\b", body, re.MULTILINE)


def _only_helpers(code: str, name: str) -> bool:
    """Return whether the code holds only imports, other definitions, and assignments of constants."""

    def helps(node: ast.stmt) -> bool:
        if isinstance(node, ast.Assign):
            return not any(isinstance(part, ast.Call | ast.Name) for part in ast.walk(node.value))
        return isinstance(node, DEFINITIONS) and getattr(node, "name", "") != name

    tree = parse(code)
    return bool(tree and tree.body and all(map(helps, tree.body)))


def _without_usage(code: str, name: str) -> str:
    """Remove trailing statements from the first that calls the function, reads input or runs tests.

    A mistake in a usage example should not fail a correct function.
    """
    tree = parse(code)
    statements = tree.body if tree else []
    for node in reversed(list(takewhile(lambda node: not isinstance(node, DEFINITIONS), reversed(statements)))):
        names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
        if names & {name, "input", "unittest"}:
            return "\n".join(code.split("\n")[: node.lineno - 1]).rstrip()
    return code


def stub_name(question: str) -> str | None:
    """Return the name of the function whose stub a question is, or None if it is no stub with a docstring."""
    tree = parse(question)
    match tree.body[-1] if tree and tree.body else None:
        case ast.FunctionDef(name=name, body=[*_, ast.Expr(ast.Constant(str())) as docstring]):
            return name if (ast.get_source_segment(question, docstring) or "")[:3] in ('"""', "'''") else None
    return None


def split_stub(stub: str) -> tuple[str, str, str]:
    """Split a stub into the helper code before its last function, that function's signature, and its docstring.

    The helper code is "" unless it defines other functions.
    """
    *earlier, function = ast.parse(stub).body
    assert isinstance(function, ast.FunctionDef)
    lines = stub.split("\n")
    has_helpers = any(isinstance(node, ast.FunctionDef) for node in earlier)
    helpers = "\n".join(lines[: function.lineno - 1]).strip() if has_helpers else ""
    returns = f" -> {ast.unparse(function.returns)}" if function.returns else ""
    docstring = ast.get_source_segment(stub, function.body[-1]) or ""
    return helpers, f"{function.name}({ast.unparse(function.args)}){returns}", inspect.cleandoc(docstring[3:-3]).strip()


def examples(stub: str, name: str) -> list[tuple[str, str]]:
    """Return the source of the call and of the expected value, for each `>>>` example that calls `name`.

    Examples whose expected value is not a literal are skipped.
    """
    found = []
    lines = [line.strip() for line in stub.splitlines()]
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if not line.startswith(">>> ") or name not in line or not (tree := parse(line[4:])) or not tree.body:
            continue
        match tree.body[0]:
            case ast.Expr(ast.Compare(left=call, ops=[ast.Eq()], comparators=[value])):
                wanted = ast.unparse(value)
            case ast.Expr(call):
                wanted = following
            case _:
                continue
        with suppress(SyntaxError, ValueError):
            found.append((ast.unparse(call), repr(ast.literal_eval(wanted))))
    return found


def assertions(text: str) -> list[tuple[str, str]]:
    """Return the source of the expression and of its expected value, for each line of a text that is an `assert`."""
    found = []
    for line in re.findall(r"^[ \t`]*(assert .*?)`*$", text, re.MULTILINE):
        match (tree := parse(line)) and tree.body[0]:
            case ast.Assert(ast.Compare(left=call, ops=[ast.Eq()], comparators=[value])):
                found.append((ast.unparse(call), ast.unparse(value)))
            case ast.Assert(condition):
                found.append((f"bool({ast.unparse(condition)})", "True"))
    return found
