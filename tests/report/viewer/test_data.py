"""What the viewer works out from a run folder: a swarm's fixed edges, and the course of an episode."""

from itertools import accumulate
from random import Random

import pytest

from swarmboard.embodied import playback
from swarmboard.report import swarm_artifacts
from swarmboard.systems.swarm.agents import SwarmShape, team
from swarmboard.systems.swarm.graph import Swarm
from swarmboard.tasks.thor.task import Bathroom

STEPS = {"^": (0, 1), "v": (0, -1), "<": (-1, 0), ">": (1, 0), ".": (0, 0)}


async def solver(problem, model, inputs): ...


@pytest.mark.parametrize(
    "chains", [("tree", "reflection"), (solver, solver), ([solver, solver], "reflection", solver), ("tree", solver)]
)
def test_the_fixed_edges_follow_from_the_saved_optional_ones(chains):
    swarm = Swarm(SwarmShape(), lambda shape: team(shape, chains))
    saved = {
        "edges": list(map(">".join, swarm.candidates)),
        "rewards": [],
        "candidates": [{"graph": [], "dev_scores": [0]}],
    }
    assert swarm_artifacts.Swarm.model_validate(saved).fixed == swarm.fixed


def test_episodes_played_together_go_as_each_did_alone():
    random, recordings, courses = Random(0), [], []
    for mission in list(Bathroom().missions.values())[:8]:
        episode = mission.begin()
        course = [(episode.cells, episode.world.held.tolist())]
        for ticks in (random.randrange(150), random.randrange(200)):
            episode.assign(mission.oracle_plan)
            for _ in range(min(ticks, 300 - episode.tick)):
                episode.step([random.randrange(7) for _ in range(mission.agents)])
                course.append((episode.cells, episode.world.held.tolist()))
        metrics = {name: float(value) for name, [value] in episode.grid.metrics().items()}
        recordings.append(playback.Recording(mission, episode.stages, metrics))
        courses.append(course)
    for played, course, recording in zip(playback.play(recordings), courses, recordings, strict=True):
        for agent, (start, moves) in enumerate(zip(played["cells"], played["moves"], strict=True)):
            walk = accumulate(map(STEPS.get, moves), lambda at, step: (at[0] + step[0], at[1] + step[1]), initial=start)
            assert list(walk) == [cells[agent] for cells, _ in course]
        assert all(course[tick][1][agent] == thing for tick, agent, thing in played["changes"]["held"])
        assert any("collision" in fault["text"] for fault in played["faults"]) == (recording.metrics["collisions"] > 0)
        assert "Left to do at the end: " in played["faults"][-1]["text"]
    assert list(playback.play([recordings[0]._replace(metrics={"completed": 1})])) == [None]
