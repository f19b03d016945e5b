"""Export a HumanEval run as samples for OpenAI's human-eval evaluator."""

import json
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from human_eval.data import read_problems

from swarmboard.harness.errors import BadInput
from swarmboard.harness.storage.format import MANIFEST, RECORDS, Record, Run
from swarmboard.harness.util.files import write_atomically
from swarmboard.report.lookup import check_seed

TASK = "humaneval"
NO_ANSWER = '    raise NotImplementedError("The reply held no program.")\n'


@dataclass(frozen=True)
class Exported:
    """The files that an export wrote, and the score that the evaluator should find."""

    sample_file: Path
    problem_file: Path | None
    """The problems, if the run has only some. The evaluator needs a sample for every problem that it is given."""
    samples: int
    pass_at_1: float
    """The mean score over samples, as the evaluator computes it. A run's summary has the median over seeds instead."""

    @property
    def command(self) -> str:
        """The shell command that evaluates the samples."""
        problems = [f"--problem_file={self.problem_file}"] if self.problem_file else []
        return shlex.join(["evaluate_functional_correctness", str(self.sample_file), *problems])

    def as_dict(self) -> dict[str, Any]:
        """Return the export as `--json` prints it."""
        files = {"sample_file": str(self.sample_file), "problem_file": self.problem_file and str(self.problem_file)}
        return {**files, "samples": self.samples, "pass@1": self.pass_at_1, "command": self.command}

    def __str__(self) -> str:
        return (
            f"Wrote {self.samples} samples to {self.sample_file}; their pass@1 here is {self.pass_at_1:.4f}.\n"
            f"To evaluate them with human-eval, which has no sandbox, run: {self.command}"
        )


def export_samples(run: Run, seed: int | None, out: Path) -> Exported:
    """Write a HumanEval run's answers to `out`, for one seed or for all."""
    problems = read_problems()
    places = {item: place for place, item in enumerate(problems)}
    if strange := set(run.manifest.scope.items) - places.keys():
        raise BadInput(f"{run.folder / MANIFEST} is damaged: {TASK} has no item {min(strange)!r}.")
    records = sorted(_records(run, seed), key=lambda record: (places[record.item], record.seed))
    _write(out, ({"task_id": record.item, "completion": completion(record.answer)} for record in records))
    items, problem_file = dict.fromkeys(record.item for record in records), None
    if len(items) < len(problems):
        problem_file = out.with_name(f"{out.stem}_problems.jsonl")
        _write(problem_file, (problems[item] for item in items))
    return Exported(out, problem_file, len(records), fmean(record.score for record in records))


def completion(code: str | None) -> str:
    """Return the text to append to a problem's stub. A body continues the stub, and a whole function replaces it."""
    if code is None:
        return NO_ANSWER
    lines = code.split("\n")
    future = [line for line in lines if line.startswith("from __future__ ")]
    rest = "\n".join(line for line in lines if not line.startswith("from __future__ "))
    if future and not rest.lstrip("\n")[:1].isspace():
        # Such lines are legal only at the start of a source, and to drop them would change what annotations mean.
        source = "\n".join([*future, rest])
        return f"exec({source!r})\n"
    return f"{rest}\n"


def _records(run: Run, seed: int | None) -> list[Record]:
    scope = run.manifest.scope
    check_seed(run, seed)
    records = [record for record in run.records() if seed in (None, record.seed)]
    if missing := len(scope.items) * (scope.seeds if seed is None else 1) - len(records):
        raise BadInput(f"{run.folder} still lacks {missing} sample(s). Run its command again to finish it.")
    if odd := next((record for record in records if not isinstance(record.answer, str | None)), None):
        raise BadInput(f"{run.folder / RECORDS} is damaged: the answer to {odd.item} is not a program.")
    return records


def _write(path: Path, entries: Iterable[dict[str, Any]]) -> None:
    write_atomically(path, "".join(f"{json.dumps(entry)}\n" for entry in entries))
