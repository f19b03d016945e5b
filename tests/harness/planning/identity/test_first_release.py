"""What commit 36cb876 stored is resumed. It made the fixtures `first_release*/`, which must never be made again.

They have a user's files, half-finished runs of them and of built-in systems, and the reply cache. The tasks of the
first are made of `sb.Question`, which reads more answers now, so their runs start anew. The second has a problem class
of its own, and is resumed in place.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import swarmboard as sb
from swarmboard import thoughts
from swarmboard.harness.models.cache import cache_file
from swarmboard.harness.planning.identity.first_release import system_digests
from swarmboard.harness.storage.format import Run
from swarmboard.harness.storage.traces import read_tapes
from swarmboard.harness.util.hashing import derive_seed
from tests.support.commands import bench, timeless
from tests.support.paths import FIXTURES
from tests.support.scripted import prompt_of

FIXTURE = FIXTURES / "first_release"
MODEL_SAVED_AT = 1_700_000_000
ON_TINY = {
    "system": "io",
    "task": "remainders.py",
    "backbone": "./tiny",
    "seeds": 1,
    "max_tokens": 2,
    "dtype": "float32",
}


@pytest.fixture(autouse=True)
def project(isolated, server):
    for fixture in (FIXTURE, FIXTURES / "first_release_own_problem"):
        shutil.copytree(fixture, ".", dirs_exist_ok=True)
    for file in Path("tiny").iterdir():  # that release knew a model's folder by its files' dates, which git drops
        os.utime(file, (MODEL_SAVED_AT, MODEL_SAVED_AT))
    server.script = lambda body: f"Answer: {derive_seed(prompt_of(body), body.get('seed')) % 3}"


@pytest.fixture
def resume(server):
    def go(suite="own_text.toml", **settings):
        defaults = {"backbone": "scripted", "base_url": server.url, "seeds": 2, "limit": 3}
        return sb.run(suite, **defaults | settings)

    return go


def folders():
    return {path.parent for path in Path("results").rglob("run.json")}


def taped(folders):
    return {entry["key"] for folder in folders for entry in read_tapes(Run.open(folder)) if entry["prompt_tokens"]}


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


@pytest.mark.parametrize("suite", ["own_text.toml", "own_swarms.toml"])
def test_half_finished_runs_end_in_their_folders_and_nothing_is_repeated(resume, server, suite):
    before, paid = folders(), taped(folders())
    learned = {
        path: path.stat().st_mtime_ns
        for name in ("seed-*.json", "*.safetensors", "hint.txt")
        for path in Path("results").rglob(name)
    }
    board = resume(suite)
    assert (folders(), board["complete"].all()) == (before, True)
    assert 0 < len(server.requests) == len(taped(before) - paid)
    assert learned == {path: path.stat().st_mtime_ns for path in learned}

    unbroken = resume(suite, out="unbroken", no_cache=True)
    assert unbroken.attrs["spent"]["calls"] > board.attrs["spent"]["calls"]
    blank = {"run": "", "local_tokens": 0}  # the first release did not count a selector's tokens
    for resumed, fresh in zip(board["folder"], unbroken["folder"], strict=True):
        assert [each | blank for each in timeless(resumed)] == [each | blank for each in timeless(fresh)]


@pytest.mark.parametrize("suite", ["text.toml", "swarms.toml"])
def test_runs_whose_grader_has_changed_stay_whole_and_lend_their_replies(resume, server, capsys, suite):
    before, paid, records = folders(), taped(folders()), timeless()
    new = set(map(Path, resume(suite)["folder"]))
    assert (new & before, "the grader has changed" in capsys.readouterr().err) == (set(), True)
    assert (len(server.requests), bool(taped(new) & paid)) == (len(taped(new) - paid), True)
    assert [each for each in timeless() if each["run"] in {folder.name for folder in before}] == records
    assert bench("leaderboard").exit_code == 0


def test_a_system_that_uses_what_has_changed_starts_anew(resume):
    def judging(solve):
        return system_digests(sb.system(solve), [])

    async def asks(problem, model):
        return thoughts.vote(problem, [])

    async def judges(problem, model):
        return thoughts.read_verdict("")

    assert [bool(list(judging(solve))) for solve in (asks, judges)] == [True, False]


def test_once_resumed_they_outlast_a_comment_and_share_their_boards_with_new_runs(resume):
    before = folders()
    resume(seeds=1, limit=1)
    for name in ("mine.py", "remainders.py", "wording.py"):
        Path(name).write_text(f"# A remark\n{Path(name).read_text()}")
    resume()
    assert folders() == before
    resume(system="io")
    shutil.rmtree(min(Path("results/remainders").rglob("panel-*")))  # it has fewer items
    assert bench("leaderboard", "results/remainders/scripted").stdout.count("## remainders") == 1


def test_they_compare_with_runs_that_are_made_elsewhere(resume):
    old = min(Path("results/remainders").rglob("cot-*"))
    [new] = resume(system="io", seeds=1, limit=2, out="results/later")["folder"]
    assert bench("compare", old, new).exit_code == 0
    shutil.rmtree("results/remainders/tiny")
    assert bench("leaderboard").stdout.count("## remainders") == 1


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("wording.py", "Be brief.", "Be short.", {"tuned"}),
        ("remainders.py", "answer == self", "answer != self", {"cot", "second_look", "tuned"}),
    ],
)
def test_code_that_was_edited_since_does_not_take_over_their_records(resume, file, old, new, changed):
    resume(seeds=1, limit=1)
    before = folders()
    edit(file, old, new)
    resume(seeds=1, limit=1)
    assert {folder.name.rpartition("-")[0] for folder in folders() - before} == changed


def test_a_value_that_the_release_did_not_hash_cannot_claim_a_resumed_run(resume, monkeypatch):
    resume(seeds=1, limit=1)
    before = folders()
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    mine = __import__("mine")
    resume(system=mine.tuned, seeds=1, limit=1)
    assert folders() == before
    monkeypatch.setattr(mine, "HINTS", ("Guess.", "Think."))
    resume(system=mine.tuned, seeds=1, limit=1)
    assert len(folders() - before) == 1


def test_the_run_of_a_factory_may_be_of_other_data_so_only_its_replies_are_taken(resume, server):
    before = folders()
    resume(None, system="factory.py", task="sums.csv", seeds=1, limit=1)
    assert (len(folders() - before), server.requests) == (1, [])


def test_the_cache_answers_for_a_server_and_for_a_model_s_folder(resume):
    shutil.rmtree("results")
    shutil.copyfile("replies.sqlite", cache_file())
    on_server, on_folder = (
        resume("text.toml", system="mine.py:second_look,mine.py:tuned", seeds=1, limit=1),
        sb.run(**ON_TINY | {"task": "sums.csv"}, limit=1),
    )
    assert on_server.attrs["spent"]["calls"] == on_folder.attrs["spent"]["calls"] == 0


def test_a_run_on_a_model_s_folder_is_resumed_and_then_by_a_copy_of_that():
    before = folders()
    assert sb.run(**ON_TINY, limit=2).attrs["spent"]["calls"] == 1
    shutil.copytree("tiny", "copy", copy_function=shutil.copyfile)
    assert sb.run(**ON_TINY | {"backbone": "./copy"}, limit=3, no_cache=True).attrs["spent"]["calls"] == 1
    assert folders() == before


def test_a_finished_run_of_built_in_code_keeps_its_manifest(run):
    [folder] = run(task="humaneval", limit=1)["folder"]
    assert "aliases" not in json.loads(Path(folder, "run.json").read_text())
