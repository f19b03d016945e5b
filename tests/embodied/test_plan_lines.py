"""Plans in the compact form. The replies here are model-written."""

import re

import pytest

from swarmboard.embodied.asking import Unusable
from swarmboard.embodied.briefing import reminder, situation
from swarmboard.embodied.plans import read_plan, written
from tests.support.rooms import CHORE, plan, scene

MEANT = plan((0, "open Locker"), (0, "close Locker", 3), (1, "pick Mug", 0), (1, "put Mug Crate"))


def read(reply):
    return read_plan(reply, CHORE, 2, "lines")


def meaning(chosen):
    """Each agent's steps with those that they wait for, and the right of way."""
    steps = [(each.agent, each.step, {chosen.subtasks[n].step for n in each.after}) for each in chosen.subtasks]
    return sorted(steps, key=lambda each: each[0]), chosen.priority


@pytest.mark.parametrize(
    "reply",
    [
        "Agent 0: open Locker, wait until Mug is in Crate, close Locker\n"
        "Agent 1: wait until Locker is open, pick Mug, put Mug in Crate",
        "Here is the plan:\n\n```\n1) **Agent 0**: Open the locker.\n\n2) **Agent 1**: Wait until the locker has been "
        "opened, pick up the mug and then place Mug in Crate.\n\n3) **Agent 0**: Wait till Mug has been taken to "
        "Crate; shut Locker.\n```\nThat is all.",
        "A first try:\nAgent 0: pick Mug\nNo, it is shut in. So:\n### Agent 0:\n- go to Locker\n- open Locker\n"
        "- wait until Mug is on Crate\n- close Locker\n### agent_1 -\n1. wait until Locker is open\n"
        "2. pick Mug from Locker\n3. put Mug Crate\n4. wait",
        "Agent 0: open Locker, wait until Mug in Crate, close Locker, wait until.\n"
        "Agent 1: wait until Locker is open, take the mug from Locker to Crate, wait for Agent 0",
        "Agent 0: open Locker, wait until Mug is in or on Crate, close Locker\n"
        "Agent 1: wait until Locker is open, take Mug, put Mug in or on Crate",
        "Agent 0: open Locker, wait until Mug is in Crate before you close Locker\n"
        "Agent 1: wait until the Locker at Crate is open, take Mug to Crate",
        written(MEANT, "json"),
    ],
)
def test_a_plan_is_read_as_models_write_it(reply):
    assert meaning(read(reply)) == meaning(MEANT)


def test_the_first_line_has_the_right_of_way_even_with_nothing_to_do():
    assert read("Agent 1: do nothing.\nAgent 0: pick Knife") == plan((0, "pick Knife"))._replace(priority=(1, 0))


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("The first agent should open the locker.", "no line such as"),
        ("1. pick Mug\n2. Agent 0: open Locker", "belongs to no agent"),
        ("Agent 0: open Locker\nMeanwhile:\nAgent 1: pick Knife", "lines must stand together"),
        ("Agent 0: nothing\nAgent 1:", "not 0"),
        ("Agent 0: wait until Locker is open, pick Mug", "no step brings that about"),
        ("Agent 0: wait for agent 1, pick Mug", "not a fact"),
        ("Agent 0: pick Mug and Knife", "none of the verbs"),
        ("Agent 0: put Mug or Knife", "no 'or'"),
        ("Agent 0: carry Mug to Crate or Locker", "more than one step"),
        ("Agent 0: Before you open Locker, pick Knife", "none of the verbs"),
        ("Agent 2: pick Knife", "numbered 0 to 1"),
        ("Agent 0: wait until Lamp is on, pick Knife\nAgent 1: wait until Knife is held, toggle Lamp", "circle"),
    ],
)
def test_what_is_unclear_is_refused_with_the_reason(reply, reason):
    with pytest.raises(Unusable, match=reason):
        read(reply)


def test_every_family_s_plans_survive_writing_and_take_under_half_of_the_characters_of_json():
    for mission in (scene("thor-chores").missions[f"dev/{place}"] for place in range(35)):
        lines = written(mission.oracle_plan, "lines")
        again = read_plan(lines, mission.chore, mission.agents, "lines")
        assert (meaning(again), mission.validity(again)) == (meaning(mission.oracle_plan), "valid")
        assert len(lines) < len(written(mission.oracle_plan, "json")) / 2


def test_the_reminder_names_what_is_closed_and_gives_away_nothing():
    said = 0
    for mission in (scene("thor-chores").missions[f"dev/{place}"] for place in range(70)):
        chore, listed = mission.chore, situation(mission.begin())
        doors = reminder(chore).splitlines()[-1]
        for thing, container in re.findall(r"(\w+) is in (\w+), which is closed", doors):
            assert f"- {thing}: " in listed
            assert thing in chore.instruction
            assert container in chore.room.containers(thing)
            assert re.search(rf"- {container}: .*closed", listed)
            said += 1
        assert not any(f"{thing} is in" in doors for thing in chore.hiding_places)
        for target in {job.target for job in chore.jobs if job.verb == "put"}:
            is_closed = bool(re.search(rf"- {target}: .*closed", listed))
            assert bool(re.search(rf"\b{target} is closed", doors)) == is_closed
    assert said > 10
