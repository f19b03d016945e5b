"""Central control of a team by windowed cooperative path planning (Silver, 2005), compiled with numba.

In every tick, each agent in turn plans its next `WINDOW` ticks around the paths of those before it. A set of cells is a
*board*: an array with one integer for each z, whose bit x says whether the cell belongs to it.
"""

import numpy as np

from swarmboard.embodied import rules
from swarmboard.embodied.compiled import compiled
from swarmboard.embodied.state import (
    MARGIN,
    MOST_AGENTS,
    NOTHING,
    OK,
    SIDE,
    STRIDES,
    TOO_EARLY,
    WAIT,
    Record,
)

WINDOW = 16
PATIENCE = 10
"""After this many ticks without progress, the right of way is drawn again, and agents that wait keep further back."""
CONTROLLER = np.dtype(
    [
        ("random_state", "i8"),
        ("rank", "i8", MOST_AGENTS),  # a lower rank has the right of way
        ("escaping", "i8", MOST_AGENTS),  # nonzero while an agent backs out of another's way; the highest plans first
        ("standoff", "i8"),  # how many moves from its target an agent stays until its subtask is ready
        *((name, "i8") for name in ("done", "nearest", "stalled")),  # the last progress, and the ticks since
    ],
    align=True,
)
"""What the controller remembers from tick to tick."""
ESCAPING, ON_ITS_WAY, THERE, WAITING, IDLE = range(5)
"""What an agent can be doing, in the order in which the agents plan."""


def new_controller(world: Record, standoff: int = 2, seed: int = 0) -> Record:
    """Return a controller for a world. With the seed 0 it keeps the plan's right of way, and otherwise it draws one."""
    [controller] = np.recarray(1, CONTROLLER, buf=bytearray(CONTROLLER.itemsize))
    controller.random_state, controller.standoff, controller.done = 1 + 7919 * seed, standoff, NOTHING
    controller.rank[:] = world.rank
    if seed:
        shuffle(controller)
    return controller


@compiled
def drive(layout: Record, world: Record, controller: Record, until: int) -> Record:
    """Play the world's plan for as long as it can go on, up to the tick `until`. Return the actions of every tick."""
    actions, first = np.empty((until, world.agents), np.int64), world.tick
    while world.tick < until and rules.is_busy(world):
        actions[world.tick] = joint_action(layout, world, controller)
        rules.tick(layout, world, actions[world.tick])
    return actions[first : world.tick]


@compiled
def joint_action(layout: Record, world: Record, controller: Record) -> Record:
    """Choose every agent's action for this tick. No two of them collide, in whichever order they take effect."""
    break_deadlock(layout, world, controller)
    actions, floor = verbs_to_use(layout, world), board_of(layout.floor, 1, 1, layout.rows)
    for attempt in range(world.agents + 1):
        paths, cornered = plan_paths(layout, world, controller, floor, actions)
        if cornered == NOTHING or attempt == world.agents:
            break
        controller.escaping[cornered] = controller.escaping.max() + 1
    for agent in range(world.agents):
        if paths[agent, 1] != paths[agent, 0]:
            for move in range(WAIT):
                if paths[agent, 1] == paths[agent, 0] + STRIDES[move]:
                    actions[agent] = move
    return actions


@compiled
def verbs_to_use(layout: Record, world: Record) -> Record:
    """Return the verb of each agent that can act now, and `WAIT` for the others.

    In a chore that spoils, an agent trusts its plan, and acts when that says so even if it is too early.
    """
    actions = np.full(world.agents, WAIT)
    for agent in range(world.agents):
        if rules.is_ready(world, agent):
            verb, thing = rules.verb_of(world, agent), world.step[world.current[agent]].thing
            verdict = rules.verdict(layout, world, agent, verb)
            if verdict == OK or (verdict == TOO_EARLY and world.spoils):
                actions[agent] = verb
            for other in range(agent):
                on_the_same = actions[other] != WAIT and world.step[world.current[other]].thing == thing
                if on_the_same and not rules.is_lifting(world, other, thing):
                    actions[agent] = WAIT
    for agent in range(world.agents):  # an agent that cannot lift alone must be free to make room for the second
        thing, lifters = rules.target_of(world, agent), 0
        if actions[agent] != WAIT and rules.is_lifting(world, agent, thing):
            for other in range(world.agents):
                lifters += actions[other] != WAIT and rules.is_lifting(world, other, thing)
            actions[agent] = actions[agent] if lifters > 1 else WAIT
    return actions


@compiled
def plan_paths(layout: Record, world: Record, controller: Record, floor: Record, verbs: Record) -> tuple[Record, int]:
    """Return each agent's cell at every tick of the window, and the first agent that cannot get out of the way."""
    agents, cornered = world.agents, NOTHING
    paths, free = np.empty((agents, WINDOW + 1), np.int64), np.empty((WINDOW + 1, len(floor)), np.int64)
    goals, doing = goals_of(layout, world, controller, floor)
    order = np.argsort((doing * 2**20 - controller.escaping[:agents]) * MOST_AGENTS + controller.rank[:agents])
    for place, agent in enumerate(order):
        paths[agent] = world.cell[agent]
        for tick in range(WINDOW + 1):
            free[tick] = floor
        for other in range(agents):  # the others may not have left their cells by the time that this agent moves
            stays = 1 + (verbs[other] != WAIT)
            for tick in range(1, stays + 1 if other != agent else 0):
                clear_around(free[tick], world.cell[other])
        for other in order[:place]:
            for tick in range(1, WINDOW + 1):
                for when in range(tick - 1, min(tick + 1, WINDOW) + 1):
                    clear_around(free[tick], paths[other, when])
        site = NOTHING if doing[agent] == ESCAPING else rules.site_of(world, agent)
        if not find_path(free, goals[agent], layout.distance[max(site, 0)], site != NOTHING, paths[agent]):
            cornered = agent if cornered == NOTHING else cornered
    return paths, cornered


@compiled
def goals_of(layout: Record, world: Record, controller: Record, floor: Record) -> tuple[Record, Record]:
    """Return the board of the cells that each agent wants to be on, and what each is doing.

    An agent escapes until it is off the shortest routes of the agents to whom it would normally give way.
    """
    agents, off_routes = world.agents, floor.copy()
    goals, doing = np.empty((agents, len(floor)), np.int64), np.full(agents, IDLE)
    for agent in range(agents):
        site, goals[agent] = rules.site_of(world, agent), floor
        if site != NOTHING and not world.stopped[agent]:
            ready = rules.is_ready(world, agent)
            doing[agent] = WAITING if not ready else ON_ITS_WAY if rules.distance_left(layout, world, agent) else THERE
            goals[agent] = board_of(layout.distance[site], 0, 0 if ready else controller.standoff, layout.rows)
    for agent in np.argsort(doing * MOST_AGENTS + controller.rank[:agents]):
        if controller.escaping[agent] and not has(off_routes, world.cell[agent]):
            goals[agent], doing[agent] = off_routes, ESCAPING
            continue
        controller.escaping[agent] = 0
        if doing[agent] == ON_ITS_WAY:
            distance, cell = layout.distance[rules.site_of(world, agent)], world.cell[agent]
            for _ in range(distance[cell]):
                cell = rules.nearer(distance, cell)
                clear_around(off_routes, cell, 2)
    return goals, doing


@compiled
def find_path(free: Record, goal: Record, distance: Record, has_target: bool, path: Record) -> bool:
    """Write the path that stays on `free` cells and is at the goal soonest, or else ends nearest to the target.

    `path` must begin with the agent's cell. If the agent cannot stay clear to the window's end, it is left as it is,
    and the result is false.
    """
    safe, reached = free, np.zeros_like(free)
    for tick in range(WINDOW - 1, -1, -1):
        spread(safe[tick + 1], safe[tick], safe[tick])
    if not has(safe[0], path[0]):
        return False
    reached[0, path[0] // SIDE] = 1 << path[0] % SIDE
    last, end = 0, NOTHING
    while last < WINDOW:
        end = best_cell(reached[last] & goal & safe[last + 1], distance, 0, path[0])
        if end != NOTHING:
            break
        last += 1
        spread(reached[last - 1], safe[last], reached[last])
    if end == NOTHING:
        end = best_cell(reached[last], distance, SIDE * has_target, path[0])
    path[last] = end
    for tick in range(last - 1, -1, -1):
        path[tick] = step_within(reached[tick], path[tick + 1], goal)
    for tick in range(last + 1, WINDOW + 1):
        path[tick] = step_within(safe[tick], path[tick - 1], goal)
    return True


@compiled
def break_deadlock(layout: Record, world: Record, controller: Record) -> None:
    """Draw the right of way again if no subtask has ended and the ready agents have got no nearer for a while."""
    left = 0
    for agent in range(world.agents):
        left += rules.distance_left(layout, world, agent) * rules.is_ready(world, agent)
    controller.stalled += 1
    if world.done != controller.done or left < controller.nearest:
        controller.done, controller.nearest, controller.stalled = world.done, left, 0
    elif controller.stalled > PATIENCE:
        shuffle(controller)
        controller.escaping[:], controller.standoff, controller.done = 0, min(controller.standoff + 4, 24), NOTHING


@compiled
def shuffle(controller: Record) -> None:
    """Draw a new right of way."""
    controller.random_state = rules.shuffle(controller.rank, MOST_AGENTS, controller.random_state)


@compiled
def board_of(values: Record, least: int, most: int, rows: int) -> Record:
    """Return the board of the cells whose value lies from `least` to `most`."""
    board = np.zeros(rows + 2, np.int64)
    for z in range(MARGIN, rows):
        row = 0
        for x in range(SIDE - 1):
            row |= (least <= values[z * SIDE + x] <= most) << x
        board[z] = row
    return board


@compiled
def has(board: Record, cell: int) -> bool:
    """Return whether the cell belongs to the board."""
    return bool(board[cell // SIDE] >> cell % SIDE & 1)


@compiled
def clear_around(board: Record, cell: int, radius: int = 1) -> None:
    """Remove a cell from the board, with all that are at most `radius` from it along both axes."""
    for z in range(cell // SIDE - radius, cell // SIDE + radius + 1):
        board[z] &= ~((2 << 2 * radius) - 1 << cell % SIDE - radius)


@compiled
def spread(board: Record, within: Record, result: Record) -> None:
    """Write into `result` the cells of `within` that are at most one move from the board."""
    for z in range(1, len(board) - 1):
        result[z] = within[z] & (board[z] | board[z] << 1 | board[z] >> 1 | board[z - 1] | board[z + 1])


@compiled
def best_cell(board: Record, distance: Record, weight: int, here: int) -> int:
    """Return the board's cell with the least sum of its weighted `distance` and its way from `here`, or `NOTHING`."""
    best, least = NOTHING, 2**30
    for z in range(len(board)):
        for x in range(SIDE if board[z] else 0):
            if board[z] >> x & 1:
                cost = weight * distance[z * SIDE + x] + abs(x - here % SIDE) + abs(z - here // SIDE)
                if cost < least:
                    best, least = z * SIDE + x, cost
    return best


@compiled
def step_within(board: Record, cell: int, liked: Record) -> int:
    """Return the cell itself if it is on the board, and otherwise a neighbour that is, if possible a `liked` one."""
    chosen = cell
    for stride in STRIDES:
        if not has(board, cell) and has(board, cell + stride) and (chosen == cell or has(liked, cell + stride)):
            chosen = cell + stride
    return chosen
