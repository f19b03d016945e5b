"""Each agent's observation vector, and the global state vector that a centralised critic also gets.

Every value lies between -1 and 1. An agent's route is the next `ROUTE_CELLS` cells of a shortest path to its target.
"""

from itertools import accumulate
from typing import NamedTuple

from swarmboard.embodied import rules
from swarmboard.embodied.compiled import compiled
from swarmboard.embodied.state import ACTIONS, MOST_AGENTS, NOTHING, PICK, SIDE, STRIDES, WAIT, Record

RADIUS, ROUTE_CELLS, NEIGHBOURS = 3, 16, 2
WINDOW = (2 * RADIUS + 1) ** 2


def _offsets(*sizes: int) -> list[int]:
    """Return where each of these consecutive blocks begins, and finally where the last one ends."""
    return list(accumulate(sizes, initial=0))


# These constants are offsets into an observation. It begins with four maps of the window around the agent: walls, other
# agents, the cells from which its target can be reached, and the other agents' routes.
WALLS, OTHERS, REACH, ROUTES, SHORTENS = _offsets(WINDOW, WINDOW, WINDOW, WINDOW)
# For each move: whether it shortens the path, is blocked by an agent, could be blocked after an agent moves, or touches
# another's route (also given for waiting). Then, one-hot: the subtask's verb, the last action and its outcome.
BLOCKED, CONTESTED, IN_THE_WAY, VERB, LAST_ACTION, OUTCOME, IDLE = (
    SHORTENS + place for place in _offsets(4, 4, 4, 5, 6, len(ACTIONS), 4)[1:]
)
# Single values about the agent itself, which `see_self` fills in. From NEAREST on come the nearest other agents.
READY, HOLDING, X, Z, LEFT_TO_DO, DISTANCE, TARGET_X, TARGET_Z, THERE, SHUT, CAN_ACT, NEAREST = range(
    IDLE + 1, IDLE + 13
)
SHARED = (IDLE, READY, DISTANCE, IN_THE_WAY + WAIT, *range(SHORTENS, SHORTENS + 4))
"""The values that an agent sees of a neighbour's own observation.

They follow four others: that the neighbour is present, its x and z offsets, and which of the two has the right of way.
"""
PER_NEIGHBOUR = 4 + len(SHARED)
OBSERVATION_SIZE = NEAREST + NEIGHBOURS * PER_NEIGHBOUR
FROM_PATHS = [
    *range(ROUTES, BLOCKED), *range(IN_THE_WAY, VERB), DISTANCE,
    *(NEAREST + slot * PER_NEIGHBOUR + place for slot in range(NEIGHBOURS) for place in range(6, PER_NEIGHBOUR)),
]  # fmt: skip
"""The indices of the values that are derived from shortest paths. They are zero if `path_flags` is off."""
_OF_NEIGHBOURS = range(NEAREST, OBSERVATION_SIZE, PER_NEIGHBOUR)
_HINTS = [*FROM_PATHS, *range(CONTESTED, IN_THE_WAY), X, Z, *(slot + 3 for slot in _OF_NEIGHBOURS)]
_READINESS = [READY, CAN_ACT, *(slot + 4 + SHARED.index(READY) for slot in _OF_NEIGHBOURS)]
HIDDEN: dict[str, list[int]] = {"hinted": [], "local": _HINTS, "silent": [*_HINTS, *_READINESS]}
"""The indices of the values that are zero at each level of observation.

"local" hides paths, contested moves, absolute positions and the right of way. "silent" also hides who is ready.
"""
PER_AGENT, GOALS_IN_STATE = TARGET_X - IDLE, 20
STATE_SIZE = MOST_AGENTS * PER_AGENT + GOALS_IN_STATE + 2


class Neighbour(NamedTuple):
    """A part of what an agent sees of one of the nearest agents."""

    offset: tuple[int, int]
    """Its x and z in cells, less the observer's."""
    has_right_of_way: bool
    is_ready: bool


def neighbours_in(row: Record) -> list[Neighbour]:
    """Read the nearest agents from one agent's observation, the nearest first."""
    slots = row[NEAREST:].reshape(NEIGHBOURS, PER_NEIGHBOUR).tolist()
    return [
        Neighbour((round(4 * x), round(4 * z)), right_of_way > 0, shared[SHARED.index(READY)] > 0)
        for present, x, z, right_of_way, *shared in slots
        if present
    ]


@compiled
def observe(layout: Record, world: Record, seen: Record, routes: Record) -> None:
    """Write each agent's observation into its row of `seen`.

    `routes` is scratch space with one entry for each cell. It must be all zeros, and is left so.
    """
    seen[:] = 0
    draw_routes(layout, world, routes, True)
    for agent in range(world.agents):
        see_window(layout, world, agent, seen[agent], routes)
        see_moves(layout, world, agent, seen[agent], routes)
        see_self(layout, world, agent, seen[agent])
    for agent in range(world.agents):
        see_others(world, agent, seen)
    draw_routes(layout, world, routes, False)


@compiled
def draw_routes(layout: Record, world: Record, routes: Record, draw: bool) -> None:
    """Set an agent's bit in `routes` along its route, if its subtask is ready. If `draw` is false, clear them."""
    for agent in range(world.agents):
        site, cell = rules.site_of(world, agent), world.cell[agent]
        if site == NOTHING or not rules.is_ready(world, agent):
            continue
        distance = layout.distance[site]
        for _ in range(min(distance[cell], ROUTE_CELLS)):
            cell = rules.nearer(distance, cell)
            routes[cell] = routes[cell] | 1 << agent if draw else 0


@compiled
def see_window(layout: Record, world: Record, agent: int, row: Record, routes: Record) -> None:
    """Fill in the maps of walls, of cells in reach of the target, and of others' routes around the agent."""
    site, others, index = rules.site_of(world, agent), ~(1 << agent), 0
    floor, distance = layout.floor, layout.distance[max(site, 0)]
    for z in range(-RADIUS, RADIUS + 1):
        for x in range(-RADIUS, RADIUS + 1):
            cell = world.cell[agent] + z * SIDE + x
            row[WALLS + index] = not floor[cell]
            row[REACH + index] = site != NOTHING and distance[cell] == 0
            row[ROUTES + index] = routes[cell] & others != 0
            index += 1


@compiled
def see_moves(layout: Record, world: Record, agent: int, row: Record, routes: Record) -> None:
    """Fill in what each move would lead to. The values for a move into a wall stay zero."""
    site, here = rules.site_of(world, agent), world.cell[agent]
    for move in range(WAIT + 1):
        cell = here + STRIDES[move] if move < WAIT else here
        if not layout.floor[cell]:
            continue
        near = 0
        for z in (-SIDE, 0, SIDE):
            near |= routes[cell + z - 1] | routes[cell + z] | routes[cell + z + 1]
        row[IN_THE_WAY + move] = near & ~(1 << agent) != 0
        if move < WAIT:
            row[SHORTENS + move] = site != NOTHING and layout.distance[site, cell] < layout.distance[site, here]
            row[BLOCKED + move] = rules.is_crowded(world, agent, cell)
            row[CONTESTED + move] = is_contested(layout, world, agent, cell)


@compiled
def is_contested(layout: Record, world: Record, agent: int, cell: int) -> bool:
    """Return whether another agent could block this cell by making one move."""
    for other in range(world.agents):
        for stride in STRIDES:
            there = world.cell[other] + stride
            x, z = there % SIDE - cell % SIDE, there // SIDE - cell // SIDE
            if other != agent and abs(x) <= 1 and abs(z) <= 1 and layout.floor[there]:
                return True
    return False


@compiled
def see_self(layout: Record, world: Record, agent: int, row: Record) -> None:
    """Fill in the values about the agent itself, its subtask and its target."""
    subtask, site, cell = world.current[agent], rules.site_of(world, agent), world.cell[agent]
    row[LAST_ACTION + world.action[agent]] = row[OUTCOME + world.outcome[agent]] = 1
    row[IDLE], row[READY] = subtask == NOTHING, rules.is_ready(world, agent)
    row[HOLDING] = world.held[agent] != NOTHING
    row[X], row[Z] = scaled(cell % SIDE - 16, 16), scaled(cell // SIDE - 16, 16)
    row[LEFT_TO_DO] = scaled(subtasks_left(world, agent), 8)
    if site != NOTHING:
        step, distance = world.step[subtask], layout.distance[site, cell]
        row[VERB + step.verb - PICK] = 1
        row[TARGET_X] = scaled(layout.centre[site] % SIDE - cell % SIDE, 16)
        row[TARGET_Z] = scaled(layout.centre[site] // SIDE - cell // SIDE, 16)
        row[DISTANCE], row[THERE] = scaled(distance, 32), distance == 0
        row[SHUT] = rules.is_shut(layout, world, step.target)
        row[CAN_ACT] = distance == 0 and rules.is_ready(world, agent)


@compiled
def see_others(world: Record, agent: int, seen: Record) -> None:
    """Mark the other agents in the window, and fill in details of the nearest, which may be one cell outside it."""
    row, cell, shown = seen[agent], world.cell[agent], 1 << agent
    for slot in range(world.agents - 1):
        nearest, least = NOTHING, 99
        for other in range(world.agents):
            x, z = world.cell[other] % SIDE - cell % SIDE, world.cell[other] // SIDE - cell // SIDE
            if not shown >> other & 1 and max(abs(x), abs(z)) <= RADIUS + 1 and abs(x) + abs(z) < least:
                nearest, least = other, abs(x) + abs(z)
        if nearest == NOTHING:
            return
        shown |= 1 << nearest
        x, z = world.cell[nearest] % SIDE - cell % SIDE, world.cell[nearest] // SIDE - cell // SIDE
        if max(abs(x), abs(z)) <= RADIUS:
            row[OTHERS + (z + RADIUS) * (2 * RADIUS + 1) + x + RADIUS] = 1
        if slot < NEIGHBOURS:
            at, theirs = NEAREST + slot * PER_NEIGHBOUR, seen[nearest]
            row[at], row[at + 1], row[at + 2] = 1, x / 4, z / 4
            row[at + 3] = 1 if world.rank[nearest] < world.rank[agent] else -1
            for place, index in enumerate(SHARED):
                row[at + 4 + place] = theirs[index]


@compiled
def see_state(world: Record, seen: Record, state: Record) -> None:
    """Write the global state vector for a centralised critic.

    It holds each agent's status and position, padded with zeros to the largest team. Then follow which of the first
    goals hold, the share of subtasks that are left, and the share of the time limit that is used.
    """
    state[:] = 0
    for agent in range(world.agents):
        for index in range(PER_AGENT):
            state[agent * PER_AGENT + index] = seen[agent, IDLE + index]
        state[-2] += subtasks_left(world, agent) / max(world.subtasks, 1)
    for goal in range(min(world.goals, GOALS_IN_STATE)):
        state[MOST_AGENTS * PER_AGENT + goal] = rules.holds(world, world.goal[goal])
    state[-1] = world.tick / world.deadline


@compiled
def subtasks_left(world: Record, agent: int) -> int:
    """Count the agent's subtasks that are not done."""
    left = 0
    for subtask in range(world.subtasks):
        left += world.owner[subtask] == agent and not world.done >> subtask & 1
    return left


@compiled
def scaled(value: float, most: float) -> float:
    """Divide the value by `most`, and clip the result to the range from -1 to 1."""
    return max(-1.0, min(value / most, 1.0))
