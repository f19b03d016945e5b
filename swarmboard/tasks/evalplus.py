"""HumanEval+ and MBPP+ (Liu et al., 2023): the two benchmarks with many more tests for each problem."""

import gzip
import json
import re
from collections.abc import Iterator
from typing import Any

from swarmboard.harness.data import Source
from swarmboard.tasks import upstream
from swarmboard.tasks.grading.code import CodeGrader
from swarmboard.tasks.grading.graders import Row
from swarmboard.tasks.humaneval import as_row
from swarmboard.tasks.row_tasks import CrossValidated, FoldNumber, TimeLimit

REPAIRS = {
    # HumanEval/32 has the arguments in the wrong order, so that every program fails, and it accepts any negative value.
    "assert _poly(*candidate(*inp), inp) <= 0.0001": "assert abs(_poly(*inp, candidate(*inp))) <= 0.0001",
    # Mbpp/737, 787 and 794 compare without asserting, so that every program passes.
    "exact_match = exp == (out is not None)\n": "exact_match = exp == (out is not None)\n    assert exact_match\n",
    # Mbpp/255 would hold two lists of a gigabyte each, which is more than the sandbox allows.
    "assertion(combinations_colors(*inp), ref_func(*inp), 0)": (
        "out = combinations_colors(*inp)\n    assert isinstance(out, list)\n"
        "    assert all(a == b for a, b in zip(out, combinations_with_replacement(*inp), strict=True))\n    del out"
    ),
    # An empty list would count as floats, and NumPy finds any list of one number close to it.
    "return all(isinstance(i, float) for i in x)": "return bool(x) and all(isinstance(i, float) for i in x)",
    # A record's reason is published with its run, and so must not hold the expected value.
    ', f"out: {out}, exp: {exp}"': "",
}
"""The faults in the published self-contained tests, each with its repair."""
SLOW = {f"HumanEval/{n}" for n in (15, 83, 130, 139)} | {f"Mbpp/{n}" for n in (123, 255, 271, 392, 589, 592, 599, 603)}
"""The problems whose reference solutions take more than a second or two."""


class _EvalPlus(CrossValidated):
    source: Source

    def __init__(self, fold: FoldNumber = None, time_limit: TimeLimit = 10.0) -> None:
        """Load the problems.

        Args:
            fold: The one cross-validation fold to test, from 0 to 3, which is a quarter of the problems. By default all
                four are tested.
            time_limit: The number of seconds that a program may take in the sandbox. Twelve problems whose reference
                solutions are slow get twelve times as long.
        """
        self._only_fold = fold
        self.load(self.rows(), CodeGrader(time_limit, SLOW))

    def rows(self) -> Iterator[Row]:
        return map(as_row, self._lines())

    def _lines(self) -> Iterator[dict[str, Any]]:
        [content] = self.source.read().values()
        for line in map(json.loads, gzip.decompress(content).splitlines()):
            for fault, repair in REPAIRS.items():
                line["test"] = line["test"].replace(fault, repair)
            yield line


class HumanEvalPlus(_EvalPlus):
    """HumanEval+: HumanEval's 164 functions with 80 times as many tests, scored by pass@1."""

    name = "humaneval-plus"
    source = upstream.HUMANEVAL_PLUS


class MbppPlus(_EvalPlus):
    """MBPP+: write 378 short Python functions from a sentence and one example, scored by pass@1."""

    name = "mbpp-plus"
    source = upstream.MBPP_PLUS

    def rows(self) -> Iterator[Row]:
        for line in self._lines():
            example = line["test_list"][0]
            # Some prompts link to a page with their solution. EvalPlus removes these links too.
            request = re.sub(r"\s*https?://\S+", "", line["prompt"])
            question = f"{request.strip()}\n\nYour code should pass this test:\n{example}"
            name = re.findall(r"(\w+)\(\*inp", line["test"])[0]
            yield Row(f"Mbpp/{line['task_id']}", question, line["test"], working=line["code"], entry_point=name)

    def find(self, item: object) -> str:
        """Also accept the bare number by which the original MBPP knows a problem."""
        return super().find(f"Mbpp/{item}" if f"Mbpp/{item}" in self.problems else item)
