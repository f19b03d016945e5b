"""The `code` grader, which runs a row's own tests on the reply's program, in the sandbox."""

import ast
import builtins
import re
from collections.abc import Collection, Sequence
from typing import Any

from swarmboard.harness import sandbox
from swarmboard.harness.contracts import Problem
from swarmboard.tasks.grading import programs
from swarmboard.tasks.grading.code_problems import CodeProblem, DescribedProblem
from swarmboard.tasks.grading.graders import Attempt, Grader, Row, Scores, accepted

SLOW_FACTOR = 12
"""How many times the time limit a problem gets if even its reference solution is slow."""
RUN_CLASS = """import unittest
if issubclass({name}, unittest.TestCase):
    result = unittest.defaultTestLoader.loadTestsFromTestCase({name}).run(unittest.TestResult())
    assert result.wasSuccessful(), [*result.errors, *result.failures][0][1].strip().splitlines()[-1]
else:
    [getattr({name}(), test)() for test in dir({name}) if test.startswith("test")]"""


class CodeGrader(Grader):
    """A program is right if it passes all the tests that are its label.

    Args:
        seconds: The time limit for one program with its tests.
        slow: The ids of the problems that get `SLOW_FACTOR` times as long.
    """

    name = "code"

    def __init__(self, seconds: float, slow: Collection[str] = ()) -> None:
        self._seconds, self._slow = seconds, slow
        self._box, self._patient_box = sandbox.Sandbox(seconds), sandbox.Sandbox(SLOW_FACTOR * seconds)

    @property
    def settings(self) -> list[Any]:
        return [*super().settings, self._seconds]

    def problem(self, row: Row) -> Problem:
        kind = CodeProblem if programs.stub_name(row.question) == row.entry_point else DescribedProblem
        return kind(row.id, row.question, row.group, entry_point=row.entry_point, box=self._box)

    async def score(self, attempt: Attempt) -> Scores:
        reason = await self._failure(attempt.problem, attempt.answer, accepted(attempt.label))
        return {"score": not reason, "reason": reason}

    def environment(self) -> dict[str, str]:
        sandbox.warn()
        return {"sandbox": str(sandbox.active_level())}

    def worked_reply(self, row: Row) -> str | None:
        if not row.working or "```" in row.working:
            return row.working or None
        is_body = row.working.lstrip("\r\n")[:1].isspace() and programs.stub_name(row.question)
        whole = f"{row.question.rstrip()}\n{row.working.lstrip(chr(10))}" if is_body else row.working
        return f"```python\n{whole.strip()}\n```"

    async def fault(self, row: Row) -> str | None:
        problem, tests = self.problem(row), accepted(row.label)
        assert isinstance(problem, CodeProblem)
        if not all(map(programs.parse, (test for test in tests if len(test) <= programs.LONGEST_PROGRAM))):
            return "its tests are not valid Python."
        idle = f"def {row.entry_point}(*arguments, **keywords):\n    pass" if row.entry_point else "pass"
        if not (failure := await self._failure(problem, idle, tests)):
            return "its tests pass even if the program does nothing."
        if missing := re.search(r"No module named '(\w+)", failure):
            return f"its tests need the package {missing[1]}, which the sandbox does not have."
        reason = (reply := self.worked_reply(row)) and await self._failure(problem, problem.answer(reply) or "", tests)
        return f"its own solution scores 0. {reason}" if reason else None

    async def _failure(self, problem: CodeProblem, code: str, tests: Sequence[str]) -> str | None:
        """Run a program and its tests, and say why it failed. Return None if it passed."""
        box = self._patient_box if problem.id in self._slow else self._box
        loading, *errors = await box.run([problem.program(code), *tests])
        for number, error in enumerate([loading, *errors]):
            if error:
                tested = f"Test {number} of {len(tests)} failed" if len(tests) > 1 else "The tests failed"
                return f"{tested if number else 'The program did not load'}: {error.rstrip(':. ')}."
        return None


def runnable(tests: str, entry_point: str) -> str:
    """Return tests that run when they are executed, although they may only define `check`, functions or classes."""
    lines = [line for line in tests.split("\n") if not line.startswith("unittest.main(")]
    if not (tree := _tree("\n".join(lines))):
        return tests
    for node in tree.body:
        match node:
            case ast.Expr(ast.Compare()):  # a comparison alone would pass whatever its result
                lines.append(f"assert {ast.unparse(node)}")
            case ast.FunctionDef(name="check") if not any(line.startswith("check(") for line in lines):
                lines.append(f"check({entry_point * bool(node.args.args)})")
            case ast.FunctionDef(name=name) if name.startswith("test") and name != entry_point:
                lines.append(f"{name}({entry_point * bool(node.args.args)})")
            case ast.ClassDef(name=name) if any(getattr(each, "name", "").startswith("test") for each in node.body):
                lines.append(RUN_CLASS.format(name=name))
    return "\n".join(lines)


def first_call(tests: str, name: str = "") -> tuple[str, str]:
    """Find what tests expect the program to define, and return its name and the source of its first call.

    Both are empty if the tests call nothing but what they define or import themselves.
    """
    nodes = list(ast.walk(_tree(tests) or ast.Module([], [])))
    own = {
        getattr(node, "name", None) or getattr(node, "arg", None) for node in nodes if not isinstance(node, ast.alias)
    }
    own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module != "solution"]
    own |= {alias.asname or alias.name for node in imports for alias in node.names}
    calls = [node for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)]
    named = [(ast.unparse(call.func), call) for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset))]
    wanted = [(each, call) for each, call in named if (each == name if name else each not in own)]
    # A program may have to define a name that Python also has, such as `sum`, if the tests call nothing else.
    found = [(each, call) for each, call in wanted if not hasattr(builtins, each)] or wanted
    return (found[0][0], ast.unparse(found[0][1])) if found else (name, "")


def _tree(tests: str) -> ast.Module | None:
    """Parse tests, which may be far longer than any reply."""
    try:
        return ast.parse(tests)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
