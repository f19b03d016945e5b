"""The task thor-chores: its frozen items, what each family is made of, and how it is scored."""

import asyncio
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from pettingzoo.test import parallel_api_test
from PIL import Image

import swarmboard as sb
from swarmboard.baselines.round_robin import dealt_plan
from swarmboard.embodied.grid import Grid
from swarmboard.embodied.rooms import distances_from, touch
from swarmboard.embodied.timing import solved
from swarmboard.harness.errors import Failure
from swarmboard.harness.planning.identity.parts import items_digest
from swarmboard.tasks.thor import drawing
from swarmboard.tasks.thor.benchmark import SCENES, frozen_recipes, recipes
from swarmboard.tasks.thor.families import FAMILIES
from swarmboard.tasks.thor.sketches import CATEGORIES
from tests.support.commands import bench
from tests.support.rooms import scene


def items(split, family=None):
    missions = scene("thor-chores").missions.values()
    return [each for each in missions if each.id.startswith(f"{split}/") and family in (None, each.group)]


def test_the_items_are_frozen():
    assert items_digest(task := scene("thor-chores"), task.labels)[:16] == "84e099694815553c"
    assert {file.name for file in drawing.FROZEN.iterdir()} == {recipe.file for recipe in frozen_recipes()}


def test_no_two_splits_share_a_scene_and_every_prefix_has_the_families_in_equal_parts():
    train, dev, test = ({each.chore.room.scene for each in items(split)} for split in ("train", "dev", "test"))
    assert (train & dev, train & test, dev & test, sum(map(len, SCENES.values()))) == (set(), set(), set(), 120)
    assert Counter(each.group for each in items("test")[:70]) == dict.fromkeys(FAMILIES, 10)
    new = items("dev")[0].new_scenes()
    assert [len({each.chore.room.scene for each in (*own.train, *own.dev)} - train - test) for own in new] == [1] * 4


@pytest.mark.parametrize("family", FAMILIES)
def test_the_solver_sets_the_reference_and_one_agent_misses_the_deadline(family):
    completed, given = drawing.table_of(recipes(4, 6)["dev"]).solver[family]
    assert completed >= 0.95 * given
    for mission in items("dev", family)[:3]:
        episode = solved(mission.chore, mission.cells, mission.seed)
        grade = asyncio.run(scene("thor-chores").grade(mission.id, episode.reply))
        assert (grade.score, grade.metrics["ticks"]) == (1, mission.chore.reference)
        assert not solved(mission.chore, mission.cells, mission.seed, only=0).world.completed
        assert mission.validity(dealt_plan(mission)) == mission.validity(mission.oracle_plan) == "valid"


def test_nothing_is_done_at_the_start_and_a_category_stands_for_all_its_members():
    implied = 0
    for chore in (mission.chore for mission in items("dev")):
        assert all(chore.room.things[job.object].inside != job.target for job in chore.jobs if job.verb == "put")
        for sentence, jobs in chore.implicit.items():
            kinds = next(kinds for phrase, kinds in CATEGORIES.items() if phrase in sentence)
            members = {name for name, thing in chore.room.things.items() if thing.kind in kinds}
            assert {job.object for job in jobs} == members
            assert not any(f"Take {name} to" in chore.instruction for name in members)
            implied += 1
    assert implied > 20


def test_chains_are_one_to_six_deep():
    def depth(chore, job):
        return max((1 + depth(chore, earlier) for earlier in chore.orderings.get(job, ())), default=0)

    depths = {max(depth(each.chore, job) for job in each.chore.jobs) for each in items("dev", "precedence")}
    assert depths == set(range(1, 7))


def test_one_agent_can_shut_a_passage_s_target_off_from_most_of_the_room():
    for mission in items("dev", "passage")[:4]:
        room, job = mission.chore.room, mission.chore.jobs[0]
        floors = ({cell for cell in room.cells if not touch(cell, blocker)} for blocker in room.cells)
        sizes = (len(distances_from(floor, room.reach(name))) for floor in floors for name in (job.object, job.target))
        assert any(size < len(room.cells) / 2 for size in sizes)


def test_the_prompt_of_a_search_is_the_same_wherever_the_thing_is():
    for mission in items("dev", "search"):
        name, places = next(iter(mission.chore.hiding_places.items()))
        rooms = (mission.chore.room.placed({name: place}) for place in places)
        assert {replace(mission, chore=replace(mission.chore, room=room)).prompt for room in rooms} == {mission.prompt}


def test_a_batch_of_different_rooms_plays_as_each_episode_does_alone():
    missions = items("dev")[:7]
    alone = [solved(each.chore, each.cells, each.seed) for each in missions]
    grid = Grid([each.chore for each in missions], [each.start_with(each.oracle_plan) for each in missions])
    for tick in range(max(each.tick for each in alone)):
        grid.step(np.array([each.stages[0].ticks[min(tick, each.tick - 1)] for each in alone]))
    assert grid.metrics()["score"].tolist() == [1] * 7
    assert (grid.view().observation == np.concatenate([each.view().observation for each in alone])).all()


def test_other_sizes_are_drawn_once_and_a_changed_item_is_noticed(monkeypatch):
    scene("thor-chores")
    recipe = replace(recipes(3, 4)["dev"], count=7)
    first = drawing.missions_from.__wrapped__(recipe)
    monkeypatch.setattr(drawing, "timing", None)
    assert [each.question for each in drawing.missions_from.__wrapped__(recipe)] == [each.question for each in first]
    assert all(each.agents == 3 and each.chore.deadline >= 1.5 * each.chore.reference for each in first)
    monkeypatch.setattr("swarmboard.tasks.thor.families.SLIPS", 30)
    with pytest.raises(Failure, match="come out differently"):
        drawing.missions_from.__wrapped__(recipe)


def test_unity_is_refused_the_mechanisms_that_it_lacks():
    scene("thor-chores")
    result = bench("run", "--system", "scheduler", "--task", "thor-chores", "--set", "backend=thor")
    assert (result.exit_code, "joint lifts or moved objects or slipping picks" in result.stderr) == (2, True)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_environment_offers_the_chores():
    scene("thor-chores")
    parallel_api_test(env := sb.parallel_env("thor-chores", observation="silent", family="search"), num_cycles=310)
    assert env.episode.chore.hiding_places


def test_the_board_ranks_controllers_and_planners_apart_and_an_episode_can_be_drawn():
    scene("thor-chores")
    systems = "scheduler,hand-rule,round-robin,one-agent"
    sb.run(system=systems, task="thor-chores", split="dev", seeds=1, limit=10, set={"family": "errands"})
    page = bench("leaderboard").stdout
    controllers, planners = (page.split(title)[1].split("##")[0] for title in ("Controllers, with", "Planners, with"))
    assert [name in controllers for name in systems.split(",")] == [True, True, False, False]
    assert [name in planners for name in systems.split(",")] == [True, False, True, True]
    assert ("Score by family" in page, "End to end" in page) == (True, False)
    assert bench("leaderboard", "--out", "boards").exit_code == 0
    front = Path("boards/leaderboard.md").read_text().split("## Controllers, with")[1].split("## Planners, with")
    assert [("hand-rule" in table, "round-robin" in table) for table in front] == [(True, False), (False, True)]
    dealt = sb.load().query("system == 'round-robin'")
    assert 0.4 < dealt["score"].mean() < dealt["success"].mean()
    assert re.search(rf"round-robin.* {dealt['success'].sum():.0f}/10 ", page)  # a slow success is a success
    assert bench("show", "round-robin", "--out", "a.png").exit_code == 0
    assert len(np.unique(Image.open("a.png").convert("L"))) > 100
