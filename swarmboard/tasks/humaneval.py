"""HumanEval (Chen et al., 2021): write a Python function that passes hidden tests."""

import gzip
import json
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path

from swarmboard.harness import data
from swarmboard.tasks.grading.code import CodeGrader
from swarmboard.tasks.grading.graders import Row
from swarmboard.tasks.row_tasks import CrossValidated, FoldNumber, TimeLimit

FILE = "HumanEval.jsonl.gz"
CHECKSUM = "b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef"


class HumanEval(CrossValidated):
    """HumanEval: write Python functions that pass hidden tests, scored by pass@1."""

    name = "humaneval"
    version = grader_version = 2

    def __init__(self, fold: FoldNumber = None, time_limit: TimeLimit = 3.0) -> None:
        """Load the problems.

        Args:
            fold: The one cross-validation fold to test, from 0 to 3, which is a quarter of the problems. By default all
                four are tested.
            time_limit: The number of seconds that a program may take in the sandbox.
        """
        self._only_fold = fold
        self.load(map(as_row, map(json.loads, gzip.decompress(_read()).splitlines())), CodeGrader(time_limit))


def as_row(line: Mapping[str, str]) -> Row:
    """Make a row from a line in HumanEval's format."""
    tests, name = f"{line['test']}\ncheck({line['entry_point']})", line["entry_point"]
    return Row(line["task_id"], line["prompt"], tests, working=line["canonical_solution"], entry_point=name)


def _read() -> bytes:
    """Read the data file from the mirror if it is there, and otherwise from the installed human-eval package."""
    if (mirror := data.mirror()) and (path := mirror / "humaneval" / FILE).exists():
        return data.read_checked(path, CHECKSUM, "Copy it to the mirror again.")
    # Only this file is read from the package; none of its code is imported.
    path = Path(str(metadata.distribution("human-eval").locate_file(f"human_eval/data/{FILE}")))
    return data.read_checked(path, CHECKSUM, "Install human-eval==1.0.3 again.")
