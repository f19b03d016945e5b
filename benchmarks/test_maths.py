"""Time a whole run of 40-sample votes on MATH-500, beside the same run with a grader that only compares text.

Each reply is the problem's reference solution without its box, and then a final answer that Qwen3-14B has really given.
So the replies differ, and disagree, as often as a real model's do. The difference between the two runs is the cost of
grouping and grading formulas, and the time of the whole run is an upper bound on all grading.
"""

import json
from itertools import cycle

import pytest

import swarmboard as sb
from benchmarks.workloads import scaled
from swarmboard.tasks.competitions import Math500
from tests.conftest import isolated  # noqa: F401
from tests.support.paths import MIRROR, needs

SAMPLES = 40


def scripted_pool(task):
    pool = needs(MIRROR / "pools" / "best-of-infinity" / "analysis_math500_Qwen3-14B.jsonl")
    replies = {}
    for line in map(json.loads, pool.read_text().splitlines()):
        item = str(line["problem_num"])
        working = task.worked_reply(item).rpartition("Answer:")[0].replace("\\boxed", "")
        answers = (answer for answer, _ in line["all_answers"])
        replies[task.problems[item].question] = cycle([f"{working}So it is $\\boxed{{{each}}}$." for each in answers])
    return sb.ScriptedModel(lambda prompt: next(replies[str(prompt).rpartition("\n\n")[0]]))


@pytest.mark.parametrize("grader", ["text", "math"])
def test_votes_on_math500(benchmark, figure, seen, tmp_path, grader):
    benchmark.group = "maths"
    needs(MIRROR / "math500")
    task = Math500()

    @sb.task(grader="text")
    def as_text():
        return [
            {"question": each.question, "answer": task.labels[item], "split": "test"}
            for item, each in task.problems.items()
        ]

    settings = {"system": "self-consistency", "set": {"samples": SAMPLES}, "seeds": 1, "limit": scaled(500)}
    settings |= {"task": "math500" if grader == "math" else as_text, "backbone": scripted_pool(task), "out": tmp_path}
    [run] = benchmark.pedantic(sb.run, kwargs=settings).to_dict("records")
    assert run["calls"] == SAMPLES and run["median"] > 0.7
    seen[grader] = benchmark.stats["median"]
    figure(f"score with the {grader} grader", run["median"])
    if len(seen) == 2:
        figure("40-sample votes on MATH-500: math grader / text grader", seen["math"] / seen["text"])
        figure("seconds for the whole run with the math grader", seen["math"], at_most=60)
