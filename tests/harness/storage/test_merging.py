"""Dividing a sweep with `--shard`, and joining its runs with `bench merge`."""

import json
import shutil
from pathlib import Path

import pytest

import swarmboard as sb
from swarmboard.harness.contracts import System
from tests.support.commands import bench, only


async def fit(training):
    await training.trials([(ask, problem) for problem in training.train[:2]])
    (training.weights / "weights.bin").write_text("learned")


async def ask(problem, model):
    return await model.ask(problem.prompt)


async def learner(problem, model, trained: sb.Trained, times: int = 1):
    return (await model.sample(problem.prompt + (trained.weights / "weights.bin").read_text(), times))[0]


LEARNER = System("learner", learner, fit=fit)
SWEEP = {"system": ["io", "cot", "self-consistency", LEARNER], "set": {"times": [1, 2]}, "seeds": 2, "limit": 3}


def results(folder):
    return sb.load(folder).drop(columns="seconds").sort_values(["run", "seed", "item"]).reset_index(drop=True)


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def merged(*arguments):
    result = bench("merge", *arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def test_shards_make_each_run_once_and_merge_into_the_whole_sweep(run):
    run(**SWEEP, out="whole")
    shards = [run(**SWEEP, shard=f"{index}/3", out=f"shard-{index}") for index in range(3)]
    assert [sorted(each["system"]) for each in shards] == [["io", "learner", "learner"], ["cot"], ["self-consistency"]]
    assert list(run(**SWEEP, shard="1/3", dry_run=True)["system"]) == ["cot"]
    assert len(merged("shard-0", "shard-1", "shard-2", "--out", "joined")) == 5
    assert results("joined").equals(results("whole"))
    before = files("joined")
    merged("shard-0", "joined", "--out", "joined")
    assert files("joined") == before
    assert run(**SWEEP, out="joined", no_cache=True).attrs["spent"]["calls"] == 0
    assert only("weights.bin", next(Path("joined").rglob("seed-0-fold-0"))).read_text() == "learned"


def test_a_spare_shard_has_nothing_to_do(run, server):
    assert run(shard="1/2").empty and not server.requests


@pytest.mark.parametrize("shard", ["2/2", "1", "-1/2", "0/0", "a/b"])
def test_a_shard_counts_from_zero(run, shard):
    with pytest.raises(sb.BadInput, match="counts from 0"):
        run(shard=shard)


def test_copies_with_other_scopes_keep_every_record_and_still_replay(run):
    run(seeds=3, limit=2, out="a")
    run(seeds=1, limit=4, out="b")
    assert [each["copies"] for each in merged("a", "b")] == [2]
    assert len(sb.load()) == 3 * 2 + 2
    rows = json.loads(bench("leaderboard", "--json").stdout)["runs"]
    assert sorted((row["seeds"], row["items"], row["complete"]) for row in rows) == [(1, 4, True), (3, 2, True)]
    assert run(seeds=1, limit=4, no_cache=True).attrs["spent"]["calls"] == 0


def test_two_unfinished_copies_complete_each_other(run):
    run(limit=4, out="a")
    shutil.copytree("a", "b")
    lines = only("records.jsonl", "a").read_text().splitlines(keepends=True)
    only("records.jsonl", "a").write_text("".join(lines[:3]) + lines[3][:20])
    only("records.jsonl", "b").write_text("".join(lines[2:]))
    [joined] = merged("b", "--out", "a")
    assert (joined["records"], joined["complete"]) == (4, True)


@pytest.mark.parametrize(("reply", "cause"), [("Answer: 2", "the result of item"), ("Answer: 1 ", "reply to request")])
def test_a_conflict_is_refused_and_nothing_is_written(run, server, reply, cause):
    server.script = lambda body: "Answer: 1."
    run(system="cot", limit=2, out="a")
    run(limit=2, out="a", no_cache=True)
    server.script = lambda body: reply.replace("1 ", "1!")
    run(limit=2, out="b", no_cache=True)
    result = bench("merge", "a", "b")
    assert (result.exit_code, cause in result.stderr, Path("results").exists()) == (2, True, False)


def test_of_two_copies_the_board_takes_the_more_complete(run):
    run(seeds=3, limit=2, out="results/a")
    run(seeds=1, limit=2, out="results/b")
    assert [row["seeds"] for row in json.loads(bench("leaderboard", "--json").stdout)["runs"]] == [3]
