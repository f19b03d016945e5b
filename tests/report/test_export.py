"""`bench export`, against human-eval's own evaluator. That has no sandbox, so it gets only the code written here."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from human_eval.data import read_problems

from swarmboard.tasks.humaneval import HumanEval
from tests.support.commands import bench, only, read_json
from tests.support.scripted import prompt_of

PROBLEMS = read_problems()
EVALUATE = """
import json, sys
from human_eval.evaluation import evaluate_functional_correctness
options = dict(option[2:].split("=") for option in sys.argv[2:])
print(json.dumps(evaluate_functional_correctness(sys.argv[1], [1, 2], 2, 30.0, **options)))
"""


def fenced(code):
    return f"Here it is.\n```python\n{code}\n```"


# Each kind of reply, and whether it passes
KINDS = [
    (lambda p: fenced(p["prompt"] + p["canonical_solution"]), True),
    (lambda p: fenced(p["prompt"] + "    return 'wrong'"), False),
    (lambda p: p["canonical_solution"], True),
    (lambda p: "I cannot do that.", False),
    (
        lambda p: fenced(
            f"from __future__ import annotations\ndef helper(x: Undefined): ...\n{p['prompt']}{p['canonical_solution']}"
        ),
        True,
    ),
    (lambda p: fenced(f"{p['prompt']}{p['canonical_solution']}\nprint({p['entry_point']}())"), True),
    (lambda p: fenced(p["prompt"] + "    raise ValueError"), False),
]


def script_kinds(server):
    """The problems take the kinds in turn. Returns whether each should pass."""
    task = HumanEval()
    order = [item for turn in zip(*task.items("test").values(), strict=True) for item in turn]
    kinds = {item: KINDS[place % len(KINDS)] for place, item in enumerate(order)}
    items = {task.problems[item].solve_prompt(task.problems[item].start(), "direct"): item for item in order}
    server.script = lambda body: kinds[item := items[prompt_of(body)]][0](PROBLEMS[item])
    return {item: passes for item, (_, passes) in kinds.items()}


def export(*arguments):
    result = bench("export", *arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def evaluate(exported):
    """In a process of its own, since the evaluator forks."""
    arguments = shlex.split(exported["command"])[1:]
    done = subprocess.run([sys.executable, "-c", EVALUATE, *arguments], capture_output=True, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1]), lines(f"{exported['sample_file']}_results.jsonl")


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_the_evaluator_gives_the_same_verdicts_and_pass_at_1(run, server):
    passes = script_kinds(server)
    run(task="humaneval", limit=len(KINDS), seeds=2)
    exported = export("io")
    figures, verdicts = evaluate(exported)

    summary = read_json("summary.json")
    assert summary["statuses"]["unparsed"] == 2
    assert figures["pass@1"] == pytest.approx(summary["median"]) == pytest.approx(4 / 7)
    assert figures["pass@2"] == pytest.approx(exported["pass@1"])
    ours = sorted((record["item"], record["score"] == 1) for record in lines(only("records.jsonl")))
    assert sorted((verdict["task_id"], verdict["passed"]) for verdict in verdicts) == ours
    assert all(passed == passes[item] for item, passed in ours)


def test_a_whole_run_needs_no_problem_file_and_one_seed_can_be_chosen(run):
    run(task="humaneval", seeds=2)
    exported = export(only("run.json").parent, "--seed", 1, "--out", "out/one.jsonl")
    assert exported["problem_file"] is None
    assert [sample["task_id"] for sample in lines("out/one.jsonl")] == list(PROBLEMS)
    assert {tuple(sample) for sample in lines("out/one.jsonl")} == {("task_id", "completion")}


def test_what_cannot_be_exported_is_refused(run):
    def refusal(*arguments):
        result = bench("export", *arguments)
        assert result.exit_code == 2
        return result.stderr

    assert "no runs in results" in refusal("io")
    run()
    assert "no run of humaneval" in refusal("io", "--format", "human-eval")
    run(task="humaneval", system="io,cot", limit=2)
    assert "Did you mean 'cot'" in refusal("cott")
    assert "is not a folder" in refusal("results/nowhere")
    assert "several runs" in refusal("results")
    assert "seeds 0 to 0" in refusal("io", "--seed", 1)
    assert ".jsonl" in refusal("io", "--out", "samples.jsonl.gz")
    [records] = Path("results/humaneval").glob("*/io-*/records.jsonl")
    records.write_text(records.read_text().splitlines(keepends=True)[0])
    assert "lacks 1 sample" in refusal("io")
    assert not Path("samples.jsonl").exists()
