"""Format 2 keeps training's replies apart, and its journals in parts. Never make `format_2/` again."""

import json
import shutil
from pathlib import Path

import pytest

import swarmboard as sb
from swarmboard.api import replay_all
from swarmboard.harness.storage.format import TAPE, TRAINING_TAPE, find_runs
from swarmboard.harness.storage.journal import Journal, parts_of
from swarmboard.harness.storage.traces import KEY_LENGTH, keys_of_items, read_tape, read_traces
from swarmboard.systems.swarm.graph import Swarm
from tests.support.commands import bench, timeless
from tests.support.paths import FIXTURES
from tests.support.planted import SMALL_SWARM, Riddles, planted_model

SEARCH = SMALL_SWARM | {"steps": 2, "train_items": 4, "dev_items": 2}


@pytest.fixture
def trained(run, server, monkeypatch):
    monkeypatch.setattr("swarmboard.harness.storage.journal.PART_BYTES", 500)
    server.script = planted_model
    return lambda **settings: run(**{"system": "gptswarm", "set": SEARCH, "limit": 4, "no_cache": True} | settings)


def test_the_stored_run_opens_with_all_its_parts():
    [run] = find_runs(FIXTURES / "format_2")
    assert (run.manifest.format_version, len(parts_of(run.folder / TAPE)) > 1, run.is_complete()) == (2, True, True)
    calls = [call for trace in read_traces(run, prompts=False) for call in trace["calls"]]
    assert len(calls) >= sb.load(run.folder)["calls"].sum() > 0
    assert all("text" in call for call in calls)
    assert len(list(read_tape(run.folder / TRAINING_TAPE))) > 10


def test_a_run_replays_and_merges_without_the_tape_of_its_training(trained, server):
    trained()
    [run] = find_runs(Path("results"))
    replies, of_training = (
        [each["key"][:KEY_LENGTH] for each in read_tape(run.folder / name) if each["prompt_tokens"]]
        for name in (TAPE, TRAINING_TAPE)
    )
    assert (set(replies), len(replies) + len(of_training)) == (keys_of_items(run), len(server.requests))
    assert bench("merge", "results", "--out", "merged").exit_code == 0
    merged, original = (list(read_tape(each.folder / TRAINING_TAPE)) for each in (*find_runs(Path("merged")), run))
    assert merged == original

    shutil.copytree("results", "shared", ignore=shutil.ignore_patterns("local", "training-tape*"))
    replay_all("shared", {"out": "again", "task": Riddles}, grade_only=False)
    assert [each | {"run": ""} for each in timeless("again")] == [each | {"run": ""} for each in timeless()]


def test_a_training_that_format_1_left_unfinished_resumes_from_its_single_tape(trained, server):
    trained()
    wanted, [run] = timeless(), find_runs(Path("results"))
    tape = Journal(run.folder / TAPE)
    for entry in (each for each in read_tape(run.folder / TRAINING_TAPE) if each["prompt_tokens"]):
        tape.append(entry)
    tape.close()
    for file in [*run.folder.glob("training-tape*"), *run.folder.glob("records*"), *run.folder.glob("trained/*")]:
        file.unlink()
    (run.folder / "run.json").write_text(json.dumps(json.loads(run.manifest.as_stored()) | {"format_version": 1}))
    server.requests.clear()
    trained()
    assert (server.requests, timeless()) == ([], wanted)
    assert not any(entry["prompt_tokens"] for entry in read_tape(run.folder / TRAINING_TAPE))
    assert find_runs(Path("results"))[0].manifest.format_version == 2


def test_a_resumed_search_runs_no_finished_trial_again_and_is_charged_the_same(trained, monkeypatch):
    trained()
    [run], solved, solve = find_runs(Path("results")), [], Swarm.run
    wanted = run.training(0, 0)
    for file in [*run.folder.glob("records*"), *run.folder.glob("trained/*")]:
        file.unlink()

    async def counted(swarm, graph, problem, model, panel=()):
        solved.append(problem.id)
        return await solve(swarm, graph, problem, model)

    monkeypatch.setattr(Swarm, "run", counted)
    trained()
    assert (run.training(0, 0), sorted(solved)) == (wanted, sorted(run.manifest.scope.items))
    assert wanted.cost.calls > 0
