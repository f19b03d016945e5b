"""`--set shots=N`, and the labels that `fit` may read."""

import asyncio
import re

import pytest

import swarmboard as sb
from swarmboard.built_in import TEXT_TASKS
from swarmboard.harness.planning.few_shot import FewShot
from tests.support import tasks
from tests.support.commands import bench, read_json
from tests.support.planted import Riddles


@sb.task
def sums():
    splits = ["train"] * 6 + ["dev"] * 2 + ["test"] * 4
    for n, split in enumerate(splits):
        yield {"question": f"What is {n} + 100?", "answer": n + 100, "split": split, "group": "ab"[n % 2]}


def shown(prompt):
    return [int(label) - 100 for label in re.findall(r"Answer: (\d+)", prompt)]


@sb.system
async def plain(problem, model):
    return await model.ask(problem.prompt)


def test_every_system_gets_the_same_examples_from_its_group_and_pays_for_them(run, server):
    board = run(system=["io", "cot", plain], task=sums, set={"shots": [0, 2]}, seeds=2)
    by_item = {}
    for prompt in (prompt for prompt in server.prompts if shown(prompt)):
        by_item.setdefault(int(re.findall(r"What is (\d+)", prompt)[-1]), []).append(shown(prompt))
    assert sorted(by_item) == [8, 9, 10, 11]
    for item, (examples, *others) in by_item.items():
        assert (others, len(examples)) == ([examples] * 2, 2)
        assert all(example < 6 and example % 2 == item % 2 for example in examples)
    with_shots = board["options"].map(lambda options: "shots" in options)
    assert board[with_shots]["tokens"].min() > board[~with_shots]["tokens"].max()


def test_an_item_is_never_its_own_example(run, server):
    run(task=sums, set={"shots": 5}, split="full")
    for prompt in server.prompts:
        assert len(shown(prompt)) == 5
        assert int(re.findall(r"What is (\d+)", prompt)[-1]) not in shown(prompt)


def test_with_cross_validation_a_training_never_sees_its_folds_test_items():
    task = tasks.task("humaneval")
    few_shot = FewShot(task, folds := task.folds(), 3)
    for number, fold in folds.items():
        prompts = [few_shot.problem(item, number).prompt for item in (*fold.train[:5], *fold.test[:5])]
        examples = {name for prompt in prompts for name in re.findall(r"function `(\w+)", prompt)[:3]}
        assert examples <= {task.problems[item].entry_point for item in fold.train}


@pytest.mark.parametrize("name", TEXT_TASKS)
def test_a_built_in_tasks_examples_are_right(name):
    task = tasks.task(name)
    fold = task.folds()[0]
    for item in fold.train[:3]:
        assert asyncio.run(task.grade(item, task.worked_reply(item))).score == 1
    problem, plain = FewShot(task, {0: fold}, 2).problem(fold.test[0], 0), task.problems[fold.test[0]]
    assert problem.prompt.endswith(f"Now solve this one.\n\n{plain.prompt}")
    assert "Example 2:" in problem.solve_prompt(problem.start(), "reasoned")
    assert problem.brief == plain.brief


def test_a_run_with_examples_replays(run):
    run(task="humaneval", limit=1, set={"shots": 1})
    assert read_json("run.json")["task_options"]["shots"] == 1
    assert bench("replay", "results", "--out", "again").exit_code == 0


@pytest.mark.parametrize(
    ("task", "shots", "message"), [(sums, 7, "sums has only 6 train item"), (Riddles, 1, "no right reply to show")]
)
def test_too_few_examples_are_refused(run, task, shots, message):
    with pytest.raises(sb.BadInput, match=message):
        run(task=task, set={"shots": shots})


def test_a_system_or_task_that_has_its_own_option_shots_keeps_it(run, server):
    @sb.system
    async def own(problem, model, shots: int = 0):
        return await model.ask(f"{shots} {problem.prompt}")

    @sb.task
    def asking(shots: int = 0):
        return [(f"{shots} What?", 1)]

    run(system=own, task=sums, set={"shots": 3}, limit=1)
    run(task=asking, set={"shots": 3})
    assert [prompt[:6] for prompt in server.prompts] == ["3 What"] * 2


def test_fit_reads_the_labels_of_train_items_only(run):
    async def remember(training: sb.Training) -> list[dict[str, str]]:
        return [dict(training.labels), dict(training.worked_replies)]

    @sb.system(fit=remember)
    async def learner(problem, model, trained):
        return ""

    run(system=learner, task=sums)
    labels, replies = read_json("seed-0-fold-0.json")["artifact"]
    assert labels == {str(n): str(n + 100) for n in range(6)}
    assert replies == {item: f"Answer: {label}" for item, label in labels.items()}
