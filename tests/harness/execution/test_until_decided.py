"""`--until-decided`, from the command to the board and the gate."""

import asyncio
import json
import random
import re
from pathlib import Path

import pytest
from aiohttp import web

import swarmboard as sb
from swarmboard.harness.contracts import Fold
from swarmboard.harness.storage.format import find_runs
from swarmboard.harness.util.hashing import digest
from tests.support.commands import bench, tables
from tests.support.planted import Riddle, Riddles
from tests.support.scripted import prompt_of

ITEMS = 600


class Many(Riddles):
    name = "many"

    def __init__(self):
        self.problems = {str(n): Riddle(str(n), f"riddle {n}") for n in range(ITEMS + 4)}
        self.labels = dict.fromkeys(self.problems, "1")

    def folds(self):
        items = list(self.problems)
        return {0: Fold(items[-2:], items[-4:-2], items[:ITEMS])}


def reply(prompt):
    """Right on as many items in a hundred as the prompt says."""
    skill, item = map(int, re.search(r"skill (\d+) riddle (\d+)", prompt).groups())
    return f"Answer: {int(random.Random(f'{skill} {item}').random() * 100 < skill)}"


@sb.system
async def solver(problem, model, skill: int = 50):
    await asyncio.sleep(random.random() / 200)  # so that replies arrive in another order each time
    return await model.ask(f"skill {skill} {problem.prompt}")


@pytest.fixture
def decide(run, server):
    server.script = lambda body: reply(prompt_of(body))

    def go(*skills, **settings):
        defaults = {"system": solver, "task": Many, "until_decided": True, "concurrency": 4, "no_cache": True}
        return run(**defaults | {"set": {"skill": list(skills)}} | settings)

    return go


def decisions(out="results"):
    return {each.run: each for run in find_runs(Path(out)) for each in run.manifest.decisions}


def test_it_stops_early_says_so_and_the_plain_command_finishes(decide, server, capsys):
    frame = decide(50, 85)
    [decision] = decisions().values()
    assert (decision.run, decision.against) == ("solver (skill=85) on scripted", "solver on scripted")
    assert (decision.outcome, decision.interval[0] > 0, decision.items < 100) == ("better", True, True)
    assert len(server.requests) <= 2 * (decision.items + 4)
    assert f"against solver on scripted on {decision.items} items: better" in capsys.readouterr().err
    assert frame[["complete", "items"]].values.tolist() == [[False, decision.items]] * 2
    assert (sorted(frame["mean"]), frame["interval"].isna().all()) == (pytest.approx(sorted(decision.scores)), True)

    page = bench("leaderboard").stdout
    [[line]] = tables(page)
    assert (line["Items"], line["Verdict"]) == (f"{decision.items} of {ITEMS}", "better")
    assert line["Interval"] == "{:+.3f} to {:+.3f}".format(*decision.interval)
    assert [each["state"] for each in json.loads(bench("runs", "--json").stdout)] == ["decided"] * 2
    compared = json.loads(bench("compare", *frame.sort_values("mean")["folder"], "--json").stdout)
    assert (compared["interval"], compared["stopped_early"]) == (pytest.approx(decision.interval), True)

    sent = len(server.requests)
    decide(50, 85)
    assert (len(server.requests), list(decisions().values())) == (sent, [decision])
    assert decide(50, 85, until_decided=False)[["complete", "items"]].values.tolist() == [[True, ITEMS]] * 2
    assert (len(server.requests), decisions()) == (2 * ITEMS, {})
    assert "Stopped when decided" not in bench("leaderboard").stdout


def test_the_decision_is_the_same_whatever_arrives_first_and_after_an_interruption(decide):
    decide(50, 75, seeds=2, concurrency=1, out="calm")
    with pytest.raises(sb.Incomplete):
        decide(50, 75, seeds=2, max_total_tokens=300, out="wild")
    assert not decisions("wild")
    decide(50, 75, seeds=2, concurrency=32, out="wild")
    assert decisions("wild") == decisions("calm") != {}


def test_each_system_stops_by_itself_and_an_undecided_one_runs_to_the_end(decide):
    frame = decide(50, 10, 51)
    [decision] = decisions().values()
    assert (decision.outcome, decision.comparisons) == ("worse", 2)
    assert sorted(frame["items"]) == [decision.items, ITEMS, ITEMS]


def test_equal_systems_stop_within_the_margin(decide):
    decide(100, 101, margin="5%")
    [decision] = decisions().values()
    assert (decision.outcome, max(map(abs, decision.interval)) <= 0.05, decision.items < 150) == ("level", True, True)


def test_a_lone_system_is_compared_between_backbones(decide, server):
    server.models = [{"id": name} for name in ("weak", "strong")]
    server.script = lambda body: reply(prompt_of(body).replace("50", "90" if body["model"] == "strong" else "30", 1))
    decide(50, backbone=["weak", "strong"])
    [decision] = decisions().values()
    assert (decision.run, decision.against, decision.outcome) == ("solver on strong", "solver on weak", "better")
    assert len(server.requests) < 100


def test_the_reference_waits_for_a_system_that_is_still_training(decide, server):
    async def fit(training):
        await asyncio.sleep(1)
        return 90

    @sb.system(fit=fit)
    async def learner(problem, model, trained):
        return await model.ask(f"skill {trained.artifact} {problem.prompt}")

    decide(30, system=[solver, learner])
    assert len(server.requests) <= 2 * (decisions()["learner on scripted"].items + 4)


def test_a_training_that_is_cancelled_does_not_leave_the_reference_waiting(decide):
    async def fit(training):
        raise asyncio.CancelledError

    @sb.system(fit=fit)
    async def learner(problem, model, trained):
        return ""

    with pytest.raises(sb.SystemCrash, match="learner"):
        decide(30, system=[solver, learner])


def test_compare_keeps_to_a_pair_s_own_decision_and_prefers_more_items_that_are_finished(decide):
    def compared(frame):
        found = json.loads(bench("compare", *frame.sort_values("mean")["folder"], "--json").stdout)
        return found["items"], "stopped_early" in found

    pair, [decision] = decide(50, 70), decisions().values()
    decide(50, 0)
    assert decisions()["solver (skill=0) on scripted"].items < decision.items
    assert compared(pair) == (decision.items, True)
    decide(50, 70, until_decided=False, limit=500)
    assert compared(decide(50, 70)) == (500, False)


def test_splits_that_a_user_has_sorted_do_not_mislead_it(decide, server):
    def leads_in_the_first_fifth(body):
        skill, item = map(int, re.findall(r"\d+", prompt_of(body)))
        return f"Answer: {int((item < ITEMS // 5) == (skill == 60))}"

    server.script = leads_in_the_first_fifth
    decide(50, 60)
    assert [each.outcome for each in decisions().values()] == ["worse"]


def test_an_item_without_a_reply_ends_the_command_instead_of_holding_it_up(decide, server, monkeypatch):
    monkeypatch.setattr("swarmboard.harness.engines.openai.engine.ATTEMPTS", 1)
    first = min(map(str, range(ITEMS)), key=digest)
    fails = f"skill 85 riddle {first}"
    server.script = lambda body: web.Response(status=500) if prompt_of(body) == fails else reply(prompt_of(body))
    with pytest.raises(sb.Incomplete):
        decide(50, 85)
    assert (decisions(), len(server.requests) < 60) == ({}, True)


@pytest.mark.parametrize(("skill", "outcome", "code"), [(40, "worse", 1), (80, "no worse", 0), (99, "no worse", 0)])
def test_the_gate_needs_only_the_first_items(decide, server, skill, outcome, code):
    decide(80, until_decided=False, out="baseline")
    server.script, sent = lambda body: reply(prompt_of(body).replace("80", str(skill), 1)), len(server.requests)
    decide(80, baseline="baseline", margin=0.05, out="now", model_tag="new")
    assert [each.outcome for each in decisions("now").values()] == [outcome]
    assert len(server.requests) - sent < ITEMS / 4
    result = bench("check", "--baseline", "baseline", "now", "--tolerance", "5%")
    assert (result.exit_code, "decided on the first" in result.stdout) == (code, True)
    if skill == 80:  # a stricter tolerance than the margin is never passed on too few items
        strict = bench("check", "--baseline", "baseline", "now", "--tolerance", "1%")
        assert (strict.exit_code, "leaves open" in " ".join(strict.stdout.split())) == (2, True)


@pytest.mark.parametrize(
    ("skills", "settings", "reason"),
    [
        ([50], {}, "needs two runs"),
        ([50, 60], {"until_decided": False, "margin": 0.02}, "go with --until-decided"),
        ([50, 60], {"margin": 2}, "--margin"),
        ([50, 60], {"equal_cost": True}, "cannot go with"),
        ([60], {"baseline": "baseline"}, "no finished run of solver"),
        ([50], {"baseline": "baseline"}, "has other items"),
    ],
)
def test_what_cannot_be_decided_is_refused_before_any_request(decide, server, skills, settings, reason):
    decide(50, until_decided=False, limit=2, out="baseline")
    with pytest.raises(sb.BadInput, match=reason):
        decide(*skills, **settings)
    assert len(server.requests) == 2
