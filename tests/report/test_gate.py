"""compare, check and replay."""

import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

import swarmboard as sb
from swarmboard.built_in import TASKS
from swarmboard.harness.contracts import System
from swarmboard.harness.engines.embedded.engine import EmbeddedEngine
from swarmboard.tasks.grading.choices import ChoiceProblem
from tests.support.commands import bench, only, read_json, timeless
from tests.support.paths import ROOT
from tests.support.planted import SELECTING, Riddle, Riddles, planted_model
from tests.support.scripted import error, prompt_of


@pytest.fixture(autouse=True)
def riddles_are_built_in(monkeypatch):
    monkeypatch.setitem(TASKS, "riddles", "tests.support.planted:Riddles")
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


@pytest.fixture
def wrong_on(run, server):
    """A run of the 20 test items, numbered from 40, that fails these."""

    def go(out, items=(), words="", **settings):
        server.script = lambda body: f"{words} Answer: {1 + (int(re.findall('[0-9]+', prompt_of(body))[0]) in items)}"
        return run(out=out, no_cache=True, **settings)

    return go


def check(*flags):
    result = bench("check", "--baseline", "old", "new", *flags)
    return result.exit_code, " ".join((result.stdout + result.stderr).split())


def test_compare_gives_the_paired_difference_the_cost_and_the_flips(wrong_on):
    wrong_on("results", [40], seeds=2)
    wrong_on("results", range(41, 52), system="cot", words="hm " * 50)
    found = json.loads(bench("compare", "io", "cot", "--json").stdout)
    tokens = sb.load().groupby("system")[["prompt_tokens", "completion_tokens"]].mean().sum(axis=1)
    assert (found["difference"], found["token_ratio"]) == pytest.approx((-0.5, tokens["cot"] / tokens["io"]))
    assert found["interval"][0] < -0.5 < found["interval"][1] < 0 < found["p"] < 0.01
    assert [flip["item"] for flip in found["flipped"]] == [*map(str, range(41, 52)), "40"]
    text = bench("compare", "io", "cot").stdout
    assert all(part in text for part in ("B is worse", "loses on 11 item(s): 41 (1 to 0)", "gains on 1 item(s): 40"))


def test_compare_refuses_other_items_or_data_and_an_ambiguous_name(run):
    (
        run(limit=2),
        run(system="cot", limit=3),
        run(system="self-consistency", limit=2, set={"colours": ["green", "grey"]}),
    )
    grey = next(path.parent for path in Path("results").rglob("run.json") if "grey" in path.read_text())
    for names, cause in [
        (("io", "cot"), "items differ"),
        (("io", grey), "data differ"),
        (("io", "self-consistency"), "several"),
    ]:
        result = bench("compare", *names)
        assert (result.exit_code, cause in result.stderr) == (2, True)


def test_the_gate_fails_a_drop_beyond_its_tolerance_and_names_the_items(wrong_on):
    wrong_on("old", [40])
    wrong_on("new", [41, 42, 43])
    code, text = check()
    assert (code, "Lost: 41 (1 to 0), 42 (1 to 0), 43 (1 to 0). Gained: 40 (0 to 1)." in text) == (1, True)
    tolerances = [["0.1"], ["10%"], ["0.09"], ["0.5", "Riddles=0.05"], ["riddles=0.1"], ["ridles=0.1"], ["2"], ["nan"]]
    assert [check(*(f"--tolerance={each}" for each in flags))[0] for flags in tolerances] == [0, 0, 1, 1, 0, 2, 2, 2]
    assert bench("check", "--baseline", "new", "old").exit_code == 0


def test_cost_is_gated_only_if_asked(wrong_on):
    wrong_on("old")
    wrong_on("new", words="hm " * 30)
    assert [check(*flags)[0] for flags in ([], ["--cost-tolerance=0.1"], ["--cost-tolerance=riddles=9"])] == [0, 1, 0]


def test_with_significance_a_small_drop_passes_and_the_gate_says_what_it_could_see(wrong_on):
    wrong_on("old")
    wrong_on("new", [40, 41])
    [verdict] = json.loads(bench("check", "--baseline", "old", "new", "--significant", "--json").stdout)
    assert (verdict["outcome"], verdict["corrected_p"] > 0.05, 0.3 < verdict["detectable_drop"] < 0.7) == (
        "passed",
        1,
        1,
    )
    assert f"{verdict['detectable_drop']:.3f}" in check("--significant")[1]
    shutil.rmtree("new")
    wrong_on("new", range(40, 52))
    assert check("--significant")[0] == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"system": "cot"}, "has no run of this system"),
        ({"limit": 3}, "items differ"),
        ({"max_tokens": 9}, "has no run of this system"),
    ],
)
def test_what_is_missing_or_cannot_be_compared_exits_2(wrong_on, settings, cause):
    wrong_on("old")
    wrong_on("new", **settings)
    code, text = check()
    assert (code, cause in text) == (2, True)


def test_an_older_complete_run_does_not_stand_in_for_an_unfinished_newer_one(run, wrong_on, server):
    async def edited(problem, model):
        return await model.ask(f"{problem.prompt}!")

    async def first(problem, model):
        return await model.ask(problem.prompt)

    for out in ("old", "new"):
        wrong_on(out, system=System("mine", first), limit=2)
    assert check()[0] == 0
    server.script = lambda body: error(401)
    with pytest.raises(sb.BadInput):
        run(system=System("mine", edited), limit=2, out="new")
    assert check()[0] == 2


def test_a_run_is_never_its_own_baseline(wrong_on):
    wrong_on("results/baseline")
    assert bench("check", "--baseline", "results/baseline").exit_code == 2
    assert bench("check", "--baseline", "results", "./results").exit_code == 2


def test_a_new_option_or_grader_version_is_still_the_same_row(wrong_on):
    wrong_on("old"), wrong_on("new", [40])
    manifest = read_json("run.json", "new") | {"options": {"added": 1}, "grader_version": 2}
    only("run.json", "new").write_text(json.dumps(manifest))
    assert check()[0] == 1


def test_junit_and_the_step_summary_keep_names_as_text(wrong_on, monkeypatch):
    async def plain(problem, model):
        return await model.ask(problem.prompt)

    odd = System("a|b <i>&\x07", plain)
    wrong_on("old", system=[odd, "io", "cot"])
    wrong_on("new", [40], system=odd), wrong_on("new")
    Path("summary.md").write_text("Earlier steps.\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    assert check("--junit", "out/gate.xml")[0] == 2
    suite = ElementTree.parse("out/gate.xml").find("testsuite")
    cases = {case.get("name").partition(" on ")[0]: [each.tag for each in case] for case in suite}
    assert cases == {"a|b <i>& ": ["failure"], "io": [], "cot": ["error"]}
    assert (suite.get("failures"), suite.get("errors"), "Lost: 40" in suite.find("*/failure").text) == ("1", "1", True)
    assert re.match(r"Earlier steps.*a\\\|b \\<i\\>", Path("summary.md").read_text(), re.DOTALL)


def replay(*flags):
    return bench("replay", "old", "--out", "new", *flags)


def without_local(root="old"):
    for local in Path(root).rglob("local"):
        shutil.rmtree(local)


def test_a_replay_of_learned_systems_needs_no_server_weights_or_training(run, server, tiny_model):
    server.script = planted_model
    search = SELECTING | {"selector": tiny_model}
    run(
        system="self-consistency,gptswarm,dynaswarm",
        limit=4,
        seeds=2,
        set=search,
        out="old",
        max_tokens=99,
    )
    assert "selector" in set(sb.load("old")["chosen_by"])
    without_local()
    server.requests = []
    assert (replay().exit_code, check()[0], server.requests) == (0, 0, [])
    old, new = (
        sb.load(out).drop(columns="run").sort_values(["system", "seed", "item"], ignore_index=True)
        for out in ("old", "new")
    )
    assert old.equals(new[old.columns])


def test_a_changed_prompt_is_reported_and_never_guessed(run, monkeypatch):
    run(out="old", limit=3)
    assert replay().exit_code == 0
    monkeypatch.setattr(Riddle, "prompt", property(lambda self: self.question + " Now!" * (self.id == "41")))
    result = replay()
    assert (result.exit_code, "1 record(s). Item 41, seed 0" in result.stderr, "Now!" in result.stderr) == (
        2,
        True,
        True,
    )
    assert check()[0] == 2
    assert replay("--grade-only").exit_code == check()[0] == 0


@pytest.mark.parametrize("flags", [[], ["--grade-only"]])
def test_a_parser_fix_is_graded_again_with_no_model(run, server, monkeypatch, flags):
    server.script = lambda body: "It is 1."
    run(out="old", limit=2)
    without_local()
    assert replay(*flags).exit_code == 0
    assert timeless("new") == [record | {"run": only("run.json", "new").parent.name} for record in timeless("old")]
    monkeypatch.setattr(Riddle, "answer", lambda self, reply: reply[-2])
    shutil.rmtree("new")
    assert replay(*flags).exit_code == replay(*flags).exit_code == 0
    assert sb.load("new")[["status", "score"]].values.tolist() == [["ok", 1]] * 2
    assert read_json("summary.json", "old")["median"] == 0


def test_a_run_folder_cannot_make_replay_import_a_file(run):
    Path("mine.py").write_text(
        "import swarmboard as sb\nopen('ran', 'w')\n@sb.system\nasync def mine(p, m): return await m.ask(p.prompt)"
    )
    run(system="mine.py", out="old", limit=1)
    assert replay("--system", "mine.py").exit_code == 0
    Path("ran").unlink()
    for name in ("mine", "mine.py"):
        only("run.json", "old").write_text(json.dumps(read_json("run.json", "old") | {"system": name}))
        result = replay()
        assert (result.exit_code, "--system" in result.stderr, Path("ran").exists()) == (2, True, False)


def test_a_live_run_never_inherits_a_replay(run, server):
    run(out="old", limit=1)
    replay()
    assert run(out="new", limit=1, no_cache=True).attrs["spent"]["calls"] == 1


def test_an_embodied_replay_simulates_the_recorded_actions():
    sb.run(system="scheduler", task="thor-bathroom", seeds=1, limit=2, out="old")
    assert replay().exit_code == check()[0] == 0
    without_local()
    lines = only("records.jsonl", "old").read_text()
    only("records.jsonl", "old").write_text(re.sub(r' \S{4}", "score"', '", "score"', lines, count=1))  # the last tick
    assert (replay().exit_code, check()[0]) == (0, 1)


def test_the_committed_real_run_passes_the_gate_and_a_broken_parser_trips_it(monkeypatch):
    monkeypatch.setattr(EmbeddedEngine, "__init__", None)
    shutil.copytree(ROOT / "results" / "estimate-check", "old", ignore=shutil.ignore_patterns("local"))
    assert replay().exit_code == check("--cost-tolerance", 0)[0] == 0
    shutil.rmtree("new")
    answer = ChoiceProblem.answer
    monkeypatch.setattr(ChoiceProblem, "answer", lambda *given: (found := answer(*given)) and found.lower())
    assert replay("--grade-only").exit_code == 0
    code, text = check()
    assert (code, "Lost: val/" in text) == (1, True)
    [got] = Path("old").rglob("got-*")
    assert (
        bench("replay", got, "--grade-only", "--out", "one").exit_code,
        bench("check", "--baseline", got, "one").exit_code,
    ) == (
        0,
        1,
    )


def with_default(value):
    Path("mine.py").write_text(
        f"import swarmboard as sb\n@sb.system\nasync def mine(p, m, right: bool = {value}):\n"
        f"    return await m.ask(p.prompt) if right else 'Answer: 2'\n{'#' * (3 + 5 * value)}"
    )


def test_a_changed_default_is_today_s_code_both_live_and_in_a_replay(run):
    with_default(True)
    run(system="mine.py", limit=2)
    shutil.copytree("results", "old")
    with_default(False)
    assert (replay("--system", "mine.py").exit_code, check()[0]) == (0, 1)
    run(system="mine.py", limit=2)
    assert bench("check", "--baseline", "old").exit_code == 1
    assert all(f"mine (right={value})" in bench("leaderboard").stdout for value in (True, False))


def test_two_models_under_one_name_are_each_gated(wrong_on):
    for out, tag, wrong in [("old", "a", []), ("old", "b", []), ("new", "a", [40]), ("new", "b", [])]:
        wrong_on(out, wrong, model_tag=tag, limit=2)
    verdicts = json.loads(bench("check", "--baseline", "old", "new", "--json").stdout)
    assert [each["outcome"] for each in verdicts] == ["failed", "passed"]


def test_every_scope_of_a_baseline_is_replayed_and_gated(run, monkeypatch):
    run(out="old", seeds=3, limit=2), run(out="old", seeds=1, limit=4)
    assert replay().exit_code == check()[0] == 0
    monkeypatch.setattr(Riddle, "answer", lambda self, reply: "1" if self.id != "43" else None)
    assert (replay().exit_code, check()[0]) == (0, 1)


def test_a_finished_smaller_scope_does_not_stand_in_for_an_unfinished_one(run, server):
    server.script = lambda body: "Answer: 1"
    settings = {"system": "self-consistency", "limit": 1, "no_cache": True}
    run(out="old", seeds=2, **settings), run(out="new", seeds=1, **settings)
    server.script = lambda body: error(401)
    with pytest.raises(sb.BadInput):
        run(out="new", seeds=2, **settings)
    assert check()[0] == 2


def test_a_replay_beside_its_recording_supersedes_it_though_the_grader_is_new(run, monkeypatch):
    run(limit=1)
    monkeypatch.setattr(Riddles, "grader_version", 2)
    assert bench("replay", "io", "--grade-only", "--out", "results").exit_code == 0
    assert sorted(line["state"] for line in json.loads(bench("runs", "--json").stdout)) == ["current", "superseded"]
