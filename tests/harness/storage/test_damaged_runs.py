"""Run folders that are damaged, newer than this version, or someone else's."""

import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

import swarmboard as sb
from swarmboard.built_in import SYSTEMS, TASKS
from swarmboard.harness.planning.registry import find_systems
from swarmboard.harness.storage.format import Run
from swarmboard.report.embodied.episodes import LEARNERS
from swarmboard.report.swarm_artifacts import SWARMS
from tests.support.commands import bench
from tests.support.paths import FORMAT_1, ROOT

RUN, TRAINED = Path("results/run"), "trained/seed-0-fold-0.json"
REPLAY = "replay results --out replayed"
VIEW = "view --no-browser"
BOARDS = [*(f"leaderboard --format {name}" for name in ("md", "tex", "csv", "html")), VIEW]
COMPARING = [f"compare {RUN} {RUN}", f"check --baseline {FORMAT_1 / 'riddles'}", f"check {FORMAT_1} --baseline results"]
READERS = [*BOARDS, *COMPARING, "runs", REPLAY]
WITH_CALLS = ["leaderboard --format html", REPLAY, f"{REPLAY} --grade-only"]


@pytest.fixture(autouse=True)
def folder(isolated, monkeypatch):
    shutil.copytree(next(FORMAT_1.glob("riddles/*/*")), RUN)
    monkeypatch.setitem(TASKS, "riddles", "tests.support.planted:Riddles")
    monkeypatch.setattr("socketserver.BaseServer.serve_forever", lambda self: None)
    monkeypatch.setattr("swarmboard.report.plots.canvas.Plot.render", lambda self, kind: b"")


def damage(name, place, value):
    """Set one value in a file's first JSON object. `place` is the keys that lead to it, joined by dots."""
    path = RUN / name
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    first, *rest = [data] if path.suffix == ".json" else data.splitlines(keepends=True)
    within = content = json.loads(first)
    *keys, last = (int(key) if key.isdigit() else key for key in place.split("."))
    for key in keys:
        within = within[key]
    within[last] = value
    data = b"".join([json.dumps(content).encode(), b"\n", *rest])
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)


def take(run):
    shutil.rmtree(RUN)
    shutil.copytree(run, RUN)


def assert_refused(commands, *parts):
    for command in commands:
        result = bench(*command.split())
        assert result.exit_code == 2, command
        assert [part for part in parts if part not in result.output] == [], command


def test_every_command_reads_the_folder_while_it_is_whole():
    commands = [*BOARDS, *COMPARING[:2], "runs", *WITH_CALLS]
    assert [command for command in commands if bench(*command.split()).exit_code] == []


@pytest.mark.parametrize(
    ("name", "place", "value", "cause"),
    [
        ("run.json", "scope.seeds", 10**12, "less than or equal to 1000"),
        ("run.json", "scope.seeds", 0, "greater than 0"),
        ("run.json", "scope.items", [], "at least 1 item"),
        ("run.json", "scope.items", ["40", "40"], "occurs twice"),
        ("run.json", "request.fields", None, "valid dictionary"),
        ("run.json", "fingerprints", {}, "lacks 'data'"),
        ("run.json", "track", "txet", "Did you mean 'text'"),
        ("records.jsonl", "score", 1.5, "less than or equal to 1"),
        ("records.jsonl", "score", float("nan"), "finite"),
        ("records.jsonl", "seconds", float("inf"), "finite"),
        ("records.jsonl", "metrics", {"a": 1e300}, "less than"),
        ("records.jsonl", "prompt_tokens", -1, "greater than or equal to 0"),
        ("records.jsonl", "seed", 10**30, "less than 1000"),
        ("records.jsonl", "choice", {"picked": 0, "scores": []}, "at least 1 item"),
        ("records.jsonl", "roles", {"critic": {}}, "which run.json lacks"),
        (TRAINED, "cost.calls", -1, "greater than or equal to 0"),
        (TRAINED, "seed", 1, "it holds seed-1-fold-0"),
        (TRAINED, "weights", ["../../run.json"], "with no folder"),
    ],
)
def test_a_wrong_value_is_named_with_its_file(name, place, value, cause):
    damage(name, place, value)
    assert_refused(READERS, name, place.partition(".")[0].removesuffix("s"), cause)
    if name != TRAINED:
        with pytest.raises(sb.BadInput, match=cause):
            sb.load("results")


@pytest.mark.parametrize("name", ["run.json", TRAINED])
@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "not valid JSON"), ("[]", "a JSON object"), ("[" * 10_000, "not valid JSON"), ('"\\ud800"', "not valid")],
    ids=["empty", "list", "deep", "half a character"],
)
def test_a_file_that_is_no_object_is_named(name, text, cause):
    (RUN / name).write_text(text)
    assert_refused(["runs", REPLAY], name, cause)


@pytest.mark.parametrize(
    ("name", "place", "value", "commands"),
    [
        (TRAINED, "artifact.candidates", 3, ["leaderboard", VIEW, REPLAY]),
        ("calls.jsonl.gz", "calls.0", "G1", WITH_CALLS),
        ("calls.jsonl.gz", "seed", "one", WITH_CALLS),
        ("tape.jsonl.gz", "key", None, WITH_CALLS),
        ("tape.jsonl.gz", "prompt_tokens", -5, WITH_CALLS),
        ("tape.jsonl.gz", "colour", "red", WITH_CALLS),
        ("local/traces.jsonl.gz", "calls.0.text", [], [VIEW, f"{REPLAY} --grade-only"]),
    ],
)
def test_damage_to_calls_or_graphs_stops_the_commands_that_read_them(name, place, value, commands):
    damage(name, place, value)
    assert_refused(commands, name, place)


def test_a_built_in_learner_must_have_a_curve():
    take(next(FORMAT_1.glob("kitchen/*/*")))
    damage("run.json", "system", "mappo")
    damage(TRAINED, "artifact.curve", "flat")
    assert_refused([*BOARDS, "runs"], TRAINED, "artifact.curve")


def test_reports_know_every_built_in_system_that_learns():
    not_shown = {"dylan", "agentprune", "agentdropout", "g-designer", "maas", "aflow"}
    assert {name for name in SYSTEMS if find_systems(name)[0].fit} == SWARMS | LEARNERS | not_shown


@pytest.mark.parametrize("version", [3, "3", 3.0])
def test_a_newer_format_is_refused_whatever_else_has_changed(version):
    (RUN / "run.json").write_text(json.dumps({"format_version": version, "scope": "all"}))
    assert_refused([*READERS, f"export {RUN}", f"show {RUN}"], "run.json has format 3", "Upgrade swarmboard")
    with pytest.raises(sb.BadInput, match="has format 3"):
        sb.load("results")


@pytest.mark.parametrize("name", ["run.json", "records.jsonl", TRAINED])
def test_a_pipe_is_not_waited_for(name):
    (RUN / name).unlink()
    os.mkfifo(RUN / name)
    assert_refused(["runs"], name, "not a regular file")


@pytest.mark.parametrize("kind", ["system", "task"])
@pytest.mark.parametrize("name", ["results/run/theirs.py", "theirs:main", "lm-eval:results/run/theirs.yaml"])
def test_no_command_runs_code_that_a_folder_names(kind, name, monkeypatch):
    (RUN / "theirs.py").write_text("open('ran', 'w').close()")
    monkeypatch.syspath_prepend(RUN)
    damage("run.json", kind, name)
    assert_refused([REPLAY], "run.json", "is not built in")
    assert_refused([f"show {RUN}", f"export {RUN} --format human-eval"], "holds no run of")
    bench("export", RUN)
    assert [bench(*command.split()).exit_code for command in ("leaderboard", VIEW, "runs")] == [0, 0, 0]
    assert not Path("ran").exists()


def test_a_folder_decides_neither_where_files_go_nor_which_are_copied(tmp_path):
    Path("private.txt").write_text("mine")
    (RUN / "trained" / "link").symlink_to(tmp_path / "private.txt")
    damage("run.json", "backbone", "../../elsewhere")
    assert [bench(*command.split()).exit_code for command in (REPLAY, "leaderboard --format md,html")] == [0, 0]
    assert [path.name for path in Path("replayed").glob("*/*")] == ["elsewhere"]
    assert sorted(path.name for path in Path("replayed").rglob("trained/*")) == [f"seed-{n}-fold-0.json" for n in "01"]
    assert list(Path().rglob("*elsewhere*/")) == [Path("replayed/riddles/elsewhere")]


@pytest.mark.parametrize("option", ["backend", "thor-bathroom.backend"])
def test_showing_an_episode_never_starts_unity(option, monkeypatch):
    take(min(ROOT.glob("results/embodied/thor-bathroom/*/scheduler-*")))
    monkeypatch.setattr("swarmboard.tasks.thor.base._unity_for", lambda missions: pytest.fail("Unity was asked for."))
    monkeypatch.setattr("swarmboard.tasks.thor.task.SPLITS", {"test": 1})
    damage("run.json", "task_options", Run.open(RUN).manifest.task_options | {option: "THOR"})
    assert_refused([f"show {RUN} --item test/0 --tick 9999"], "the episode has ticks")


def test_a_replay_never_starts_unity(monkeypatch):
    take(min(ROOT.glob("results/embodied/thor-bathroom/*/scheduler-*")))
    monkeypatch.setattr("swarmboard.tasks.thor.base._unity_for", lambda missions: pytest.fail("Unity was asked for."))
    damage("run.json", "task_options.backend", "Thor")
    assert_refused([REPLAY], "played on Unity")


def test_an_export_names_what_is_not_of_humaneval():
    damage("run.json", "task", "humaneval")
    assert_refused([f"export {RUN}"], "run.json", "has no item '40'")
    damage("run.json", "scope", {"seeds": 1, "items": ["HumanEval/0"]})
    for place, value in {"item": "HumanEval/0", "seed": 0, "answer": 5}.items():
        damage("records.jsonl", place, value)
    assert_refused([f"export {RUN}"], "records.jsonl", "is not a program")


def test_half_a_character_does_not_stop_a_page():
    damage("records.jsonl", "notes", {"plan": "half\ud800way"})
    assert bench("leaderboard", "--format", "html").exit_code == 0
    assert "half way" in Path("leaderboards/index.html").read_text()
