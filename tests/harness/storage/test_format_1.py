"""Run folders of format 1 stay readable. Never make `format_1/` again: a later format gets a folder beside it."""

import json
from pathlib import Path

import pytest

import swarmboard as sb
from swarmboard.harness.storage.format import find_runs
from swarmboard.harness.storage.summary import summarise
from swarmboard.harness.storage.traces import read_traces
from tests.support.commands import bench, board_pages
from tests.support.paths import FORMAT_1


def test_the_records_load():
    records = sb.load(FORMAT_1).set_index(["system", "item", "seed"])
    assert records.groupby("system").score.sum().to_dict() == {"gptswarm": 2, "walker": 6}
    swarm, walker = records.loc["gptswarm", "41", 1], records.loc["walker", "1", 0]
    assert list(swarm[["answer", "calls", "depth", "prompt_tokens", "completion_tokens"]]) == ["1", 7, 3, 347, 32]
    assert list(walker[["score", "collisions", "ticks", "plan"]]) == [0, 3, 30, "valid"]


def test_the_figures_are_those_that_were_written():
    for run in find_runs(FORMAT_1):
        written, today = json.loads((run.folder / "summary.json").read_text()), summarise(run).model_dump(mode="json")
        for name in ("complete", "per_seed", "median", "tokens", "statuses", "metrics"):
            assert today[name] == written[name]
        assert today["training"].items() >= written["training"].items()


def test_they_go_on_a_board_with_what_they_learned():
    assert bench("leaderboard", FORMAT_1, "--format", "md,tex,csv,html").exit_code == 0
    board = board_pages()
    assert all(part in board for part in ("gptswarm", "0.333", "walker", "0.75", "Learned graphs", "Learning curves"))
    assert any("G1/08ac7e30" in path.read_text() for path in Path("leaderboards/data").iterdir())


@pytest.mark.parametrize("prompts", [False, True])
def test_their_calls_show(prompts):
    [run] = find_runs(FORMAT_1 / "riddles")
    trace = next(read_traces(run, prompts=prompts))
    assert (trace["item"], trace["seed"], trace["reply"], len(trace["calls"])) == ("41", 1, "Answer: 1", 7)
    first = trace["calls"][0]
    assert (first["path"], first["text"]) == ("G1/08ac7e30", "No idea.")
    assert ("A blue riddle number 41" in str(first.get("messages"))) == prompts
