"""What an item is charged for repeated requests, and for its own local models."""

import asyncio
import json

import pytest

import swarmboard as sb
from tests.support.commands import bench, only

COSTS = ["calls", "depth", "prompt_tokens", "completion_tokens"]


async def remembers(problem, model):
    await model.ask("Think")
    return await model.ask(problem.prompt)


async def in_a_row(problem, model):
    for _ in range(3):
        await model.ask("Think")
    return await model.ask(problem.prompt)


async def side_by_side(problem, model):
    await model.gather(*(model.agent(name).ask("Think") for name in "abc"))
    await model.ask("Think")
    return await model.ask(problem.prompt)


async def plainly_gathered(problem, model):
    await asyncio.gather(model.ask("Think"), model.ask("Think"))
    return await model.ask(problem.prompt)


@pytest.mark.parametrize("forgets", [in_a_row, side_by_side, plainly_gathered])
def test_a_system_that_repeats_a_greedy_request_costs_as_much_as_one_that_keeps_the_reply(run, server, forgets):
    server.delay = 0.01
    run(system=[sb.system(remembers), sb.system(forgets, repeats=True)], limit=2)
    table = sb.load("results")
    assert len(table.drop_duplicates(["item", "seconds", *COSTS])) == 2
    assert set(table["calls"]) == set(table["depth"]) == {2}


def test_repeated_samples_are_all_charged(run):
    async def samples(problem, model):
        return "".join([await model.ask("Think", temperature=1) for _ in range(3)])

    assert list(run(system=sb.system(samples), limit=1)[["calls", "depth"]].values[0]) == [3, 3]


def test_a_run_that_was_charged_for_its_repeats_says_so(run):
    run(system=sb.system(in_a_row, repeats=True), limit=1)
    assert "too high" not in bench("leaderboard").stdout
    record = json.loads(only("records.jsonl").read_text())
    only("records.jsonl").write_text(json.dumps(record | {"calls": 4}) + "\n")
    assert "for each repeated request, so its costs are too high" in " ".join(bench("leaderboard").stdout.split())


async def fit(training: sb.Training) -> int:
    return await training.offload(lambda workshop: sb.Counted(1, tokens=500))


@sb.system(fit=fit)
async def routes(problem, model, trained):
    for key in ("taped", None):
        assert await model.compute(key, lambda workbench: lambda: sb.Counted("route", tokens=20)) == "route"
    await model.ask(problem.prompt)
    return f"Answer: {trained.artifact}"


def test_the_tokens_of_a_local_model_are_shown_beside_the_backbones(run):
    board = run(system=["io", routes], limit=2).set_index("system")
    assert board["tokens"]["routes"] < 40 == board["local_tokens"]["routes"]
    assert sb.load("results").groupby("system")["local_tokens"].sum().to_dict() == {"io": 0, "routes": 80}
    printed = bench("leaderboard").stdout
    headings, own = (
        [cell.strip() for cell in line.split("|")]
        for line in printed.splitlines()
        if "500" in line or "| Training local" in line
    )
    assert [own[headings.index(name)] for name in ("Local", "Training local")] == ["40", "500"]
    first, second = map(json.loads, only("routes-*/records.jsonl").read_text().splitlines())
    older = first | {"local_tokens": 0, "compute_seconds": 1}
    only("routes-*/records.jsonl").write_text(f"{json.dumps(older)}\n{json.dumps(second)}\n")
    assert "local tokens were not counted for 1 of 2 answers" in " ".join(bench("leaderboard").stdout.split())
