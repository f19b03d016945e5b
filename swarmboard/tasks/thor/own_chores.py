"""The task that `--task chore:FILE` makes of a user's chore. An item is one set of starting cells."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Annotated

from pydantic import Field

from swarmboard.embodied import rules
from swarmboard.embodied.asking import Unusable
from swarmboard.embodied.chores import TIME_LIMIT, Chore, Observation
from swarmboard.embodied.missions import Mission
from swarmboard.embodied.oracle import Unplannable, oracle_plan
from swarmboard.embodied.state import MOST_AGENTS
from swarmboard.embodied.timing import solved
from swarmboard.embodied.validator import obstacles
from swarmboard.harness.errors import BadInput, errors_prefixed_with
from swarmboard.harness.util.names import as_path, existing
from swarmboard.tasks.thor.base import Backend, TimedTask
from swarmboard.tasks.thor.benchmark import training_scenes
from swarmboard.tasks.thor.chore_files import read_chore
from swarmboard.tasks.thor.drawing import CELLS_PER_AGENT
from swarmboard.tasks.thor.task import split_up, starts_of

SPLITS = {"test": 50, "dev": 20, "train": 100}
MOST_FAILURES = 10
"""A chore is refused once the solver has failed on this many starts, if that is most of those that were tried."""


def load(file: str) -> type[TimedTask]:
    """Make a task class from the path of a chore's file."""
    path = existing(as_path(file))
    chore, team = read_chore(path)

    class OwnChore(TimedTask):
        """A chore from a file."""

        name = f"chore:{path.stem.lower()}"

        def __init__(
            self,
            agents: Annotated[int, Field(ge=2, le=MOST_AGENTS)] = team,
            observation: Observation = "local",
            backend: Backend = "grid",
        ) -> None:
            """Draw the starting cells of every item, and let the solver set its reference time.

            Args:
                agents: The number of agents in the team, from 2 to 8.
                observation: What an agent observes: `hinted`, `local` or `silent`.
                backend: The simulator: `grid` is our own, and `thor` is AI2-THOR's Unity build.
            """
            elsewhere = cache(partial(training_scenes, observation, chore.room.scene))
            with errors_prefixed_with(path):
                missions = split_up(_solvable(replace(chore, observation=observation), agents), SPLITS, elsewhere)
            self.set_items(missions, backend)

    return OwnChore


def _solvable(chore: Chore, agents: int) -> Iterator[Mission]:
    """Yield the missions that the solver completes, each with its reference time. Refuse a chore that it cannot do."""
    if len(chore.room.cells) < CELLS_PER_AGENT // 2 * agents:
        raise BadInput(f"{chore.room.scene} has too little floor for {agents} agents.")
    if strangers := [agent for agent in (*chore.unskilled, *chore.mishaps.stops) if agent >= agents]:
        raise BadInput(f"There is no agent {strangers[0]}. The agents are numbered 0 to {agents - 1}.")
    failures = 0
    for tried, mission in enumerate(starts_of(chore, agents), 1):
        if tried == 1 and (reason := _why_not(mission)):
            raise BadInput(f"The chore cannot be done. {reason}")
        episode = solved(chore, mission.cells, mission.seed)
        if episode.grid.metrics()["success"][0]:
            yield replace(mission, chore=replace(chore, reference=episode.tick))
        elif (failures := failures + 1) >= max(MOST_FAILURES, tried / 2):
            unhurried = solved(replace(chore, deadline=TIME_LIMIT), mission.cells, mission.seed)
            took = f"It needs about {unhurried.tick}." if unhurried.grid.metrics()["success"][0] else "It gets stuck."
            raise BadInput(f"From most starts, the solver does not finish the chore in {chore.deadline} ticks. {took}")


def _why_not(mission: Mission) -> str | None:
    """Return why a chore cannot be used from any start: a job is already done, jobs conflict, or no plan does it."""
    chore, episode = mission.chore, mission.begin()
    if done := [
        job for job, goal in zip(chore.jobs, episode.world.goal, strict=False) if rules.holds(episode.world, goal)
    ]:
        return f'"{done[0]}" is done before the agents start.'
    carried = [job.object for job in chore.jobs if job.verb == "put"]
    if twice := [name for name in carried if carried.count(name) > 1]:
        return f"{twice[0]} cannot end in two places."
    try:
        episode.assign(plan := oracle_plan(chore, mission.cells))
    except (Unplannable, Unusable) as fault:
        return str(fault)
    if mission.validity(plan) == "valid":
        return None
    episode.world.is_hidden[:] = False
    return " ".join(obstacles(episode.grid, plan)) or "Its jobs undo one another."
