"""Grading programs by a row's own tests."""

import asyncio
import json
from pathlib import Path

import pytest

import swarmboard as sb
from swarmboard.tasks.evalplus import SLOW
from tests.support.paths import MIRROR, needs
from tests.support.tasks import find_task, task

RIGHT, WRONG = (f"Here it is.\n```python\ndef double(n):\n    return {body}\n```" for body in ("2 * n", "n + 2"))


def coding(**row):
    return sb.task(lambda: [{"question": "Double a number."} | row])()


def graded(task, reply, item="0"):
    return asyncio.run(task.grade(item, reply))


@pytest.mark.parametrize(
    "row",
    [
        {"tests": "assert double(2) == 4\nassert double(3) == 6"},
        {"test_list": ["assert double(2) == 4", "assert math.isclose(double(3), 6)"], "test_imports": ["import math"]},
        {"tests": ["assert double(2) == 4", "abs(double(3)) == 6"]},
        {"test": "def check(candidate):\n    assert candidate(3) == 6", "entry_point": "double"},
        {"test": "from solution import double\n\ndef test_it():\n    assert double(3) == 6"},
        {"test": "class TestIt:\n    def test_it(self):\n        assert double(3) == 6"},
        {
            "test": "import unittest\nclass It(unittest.TestCase):\n    def test_it(self):\n"
            "        self.assertEqual(double(3), 6)\nunittest.main()"
        },
    ],
)
def test_tests_run_in_any_of_their_usual_forms(row):
    own = coding(**row)
    assert "double" in own.problems["0"].prompt
    assert "6" not in own.problems["0"].prompt
    assert [graded(own, reply).score for reply in (RIGHT, WRONG)] == [1, 0]
    assert asyncio.run(own.ungradable(["0"])) == {}


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("def double(n):\n    return n + 2", "Test 2 of 2 failed: AssertionError."),
        ("def twice(n):\n    return 2 * n", "Test 1 of 2 failed: NameError: name 'double' is not defined."),
        (
            "import pandas\ndef double(n): ...",
            "The program did not load: ModuleNotFoundError: No module named 'pandas'.",
        ),
        (
            "def double(n)\n    return 2 * n",
            "The program did not load: SyntaxError: expected ':' (solution.py, line 2).",
        ),
        ("def double(n):\n    while True: pass", "Test 1 of 2 failed: it ran out of time."),
    ],
)
def test_the_record_says_why_a_program_failed(run, server, code, reason):
    row = {"question": "Double a number.", "tests": ["assert double(2) == 4", "assert double(3) == 6"]}
    Path("code.jsonl").write_text(json.dumps(row))
    server.script = lambda body: f"```python\n{code}\n```"
    run(task="code.jsonl", set={"time_limit": 0.3})
    assert sb.load()[["status", "score", "reason"]].values.tolist() == [["ok", 0, reason]]


def test_scipy_and_sympy_can_be_imported():
    code = (
        "import scipy.optimize, sympy\ndef double(n):\n    return sympy.sqrt(4) * round(scipy.optimize.brentq(f, 0, 9))"
    )
    reply = f"```python\nf = lambda x: x - 3\n{code}\n```"
    assert graded(coding(tests="assert double(3) == 6"), reply).score == 1


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ({"tests": "assert double(3) or True"}, "its tests pass even if the program does nothing."),
        ({"tests": "import pytest\nassert double(3) == 6"}, "its tests need the package pytest"),
        ({"tests": "assert double(3) =="}, "its tests are not valid Python."),
        ({"tests": "assert double(3) == 6", "solution": WRONG}, "its own solution scores 0. The tests failed: Asse"),
    ],
)
def test_tests_that_cannot_grade_are_named(row, fault):
    assert asyncio.run(coding(**row).ungradable(["0"]))["0"].startswith(fault)


def test_humanevals_own_file_works_as_it_is():
    own = find_task(str(needs(MIRROR / "humaneval" / "HumanEval.jsonl.gz")))()
    assert (own.name, len(own.problems)) == ("humaneval.jsonl.gz", 164)
    assert own.problems["HumanEval/23"].prompt == task("humaneval").problems["HumanEval/23"].prompt
    assert asyncio.run(own.ungradable(list(own.problems)[::20])) == {}


@pytest.mark.parametrize("name", ["humaneval-plus", "mbpp-plus"])
def test_reference_solutions_pass_and_idle_programs_do_not(name):
    """`scripts/validate.py` checks all problems. These are some, and those whose tests are repaired."""
    repaired = {"HumanEval/32", "Mbpp/737", "Mbpp/787", "Mbpp/794"} & task(name).problems.keys()
    assert asyncio.run(task(name).faults(sorted({*list(task(name).problems)[::16], *repaired} - SLOW))) == {}


def test_one_number_is_not_an_empty_list():
    reply = task("humaneval-plus").worked_reply("HumanEval/30")
    padded = f"{reply[:-3]}\nright = get_positive\ndef get_positive(l):\n    return right(l) or [0]\n```"
    assert [graded(task("humaneval-plus"), each, "HumanEval/30").score for each in (reply, padded)] == [1, 0]


def test_a_described_problem_is_checked_on_its_example_alone():
    problem = task("mbpp-plus").problems[task("mbpp-plus").find(624)]
    check = asyncio.run(problem.check(problem.parse("def is_upper(text):\n    return text")))
    assert check == sb.Check(0, "is_upper('person') should return 'PERSON', but it returned 'person'.")
