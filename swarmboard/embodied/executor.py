"""The safe executor, which carries out a plan by central control. With the oracle's plan, it is the central solver.

It rehearses the plan many times on copies of the world, each time with another right of way, and plays the best
rehearsal. It foresees no mishap, and rehearses again after each. It is fast, but not optimal.
"""

from collections.abc import Iterator
from typing import Any

from swarmboard.embodied import rules, traffic
from swarmboard.embodied.episodes import Episode
from swarmboard.embodied.grid import Array
from swarmboard.embodied.state import NOTHING

REHEARSALS, PERSISTENCE = 24, 4
"""How often a plan is rehearsed, and how many times as often while no rehearsal has finished it."""
STANDOFFS = (2, 0, 5, 24)
"""The distances from its target at which an agent waits for its subtask to be ready. Rehearsals take them in turn."""
WATCHED = ("cell", "held", "site", "stopped", "done")
"""The fields of a world in which a mishap shows."""


def best_actions(episode: Episode, rehearsals: int = REHEARSALS) -> Iterator[Array]:
    """Yield the team's joint actions for as long as the plan can go on. Step the episode with each before the next."""
    while episode.busy:
        [expected] = _without_mishaps(episode)
        for joint in _best_rehearsal(episode, rehearsals):
            yield joint
            rules.tick(episode.grid.layout, expected, joint)
            if episode.over or any(expected[name].tobytes() != episode.world[name].tobytes() for name in WATCHED):
                break


def _best_rehearsal(episode: Episode, count: int) -> Array:
    """Return the joint actions that do the most subtasks in the fewest ticks."""
    start, until, finished = _without_mishaps(episode), int(episode.world.deadline), False
    rehearsals = list[tuple[tuple[int, int], Array]]()
    while len(rehearsals) < (count if finished else PERSISTENCE * count):
        [world], (lap, place) = start.copy(), divmod(len(rehearsals), len(STANDOFFS))
        # The first rehearsal at each waiting distance has the seed 0, which keeps the plan's own right of way.
        controller = traffic.new_controller(world, STANDOFFS[place], lap and len(rehearsals))
        actions = traffic.drive(episode.grid.layout, world, controller, until)
        left = -1 if world.completed else world.subtasks - int(world.done).bit_count()
        rehearsals.append(((left, world.tick), actions))
        if world.completed or world.tick < until:
            until, finished = int(world.tick), True
    return min(rehearsals, key=lambda rehearsal: rehearsal[0])[1]


def _without_mishaps(episode: Episode) -> Any:
    """Return an array with a copy of the episode's world, in which nothing more will go wrong."""
    worlds = episode.grid.worlds.copy()
    worlds.slips, worlds.moves, worlds.stops_at = 0, 0, NOTHING
    return worlds
