"""The rules of the simulator, compiled with numba and shared by both back ends.

A tick consists of `begin`, then `verdict` and `act` for each agent in turn, and then `end`. The `layout` and `world`
records that these functions take are described in `state.py`.
"""

import numpy as np

from swarmboard.embodied.compiled import compiled
from swarmboard.embodied.state import (
    BUMP,
    CLOSE,
    COLLISION,
    IMPOSSIBLE,
    NOT_FOUND,
    NOTHING,
    OK,
    OPEN,
    OUT_OF_REACH,
    PICK,
    PUT,
    REFUSED,
    RUNNING,
    SHUT_IN,
    SIDE,
    SLICE,
    SLIPPED,
    STOPPED,
    STRIDES,
    TOGGLE,
    TOO_EARLY,
    TOO_HEAVY,
    UNSKILLED,
    WAIT,
    Record,
)

MODULUS, MULTIPLIER = 2**31 - 1, 48271
"""The constants of the "minimal standard" linear congruential generator."""
PROGRESS, SUBTASK_DONE, COLLIDED, INTERFERED, INVALID, TASK_DONE = range(6)
"""The indices of `state.FEATURES`."""


@compiled
def tick(layout: Record, world: Record, actions: Record) -> None:
    """Advance the world by one time step, given one action for each agent."""
    begin(world)
    for place in range(world.agents):
        agent = world.turn[place]
        act(layout, world, agent, actions[agent], verdict(layout, world, agent, actions[agent]))
    end(layout, world)


@compiled
def begin(world: Record) -> None:
    """Start a tick: clear the last tick's events, and draw the agents' order."""
    world.features[:] = 0
    world.handled[:] = world.gripped[:] = NOTHING
    world.random_state = shuffle(world.turn, world.agents, world.random_state)


@compiled
def shuffle(order: Record, count: int, random_state: int) -> int:
    """Write the numbers below `count` into `order` by a Fisher-Yates shuffle, and return the next random state."""
    for number in range(count):
        random_state = random_state * MULTIPLIER % MODULUS
        place = random_state % (number + 1)
        order[number] = order[place]
        order[place] = number
    return random_state


@compiled
def nearer(distance: Record, cell: int) -> int:
    """Return the next cell on a shortest route, given every cell's distance from its end."""
    for stride in STRIDES:
        if distance[cell + stride] < distance[cell]:
            return cell + stride
    return cell


@compiled
def verdict(layout: Record, world: Record, agent: int, action: int) -> int:
    """Return the outcome that an action would have, without changing the world.

    A verb applies to the target of the agent's current subtask.
    """
    if action == WAIT:
        return OK
    if action < WAIT:
        cell = world.cell[agent] + STRIDES[action]
        return BUMP if not layout.floor[cell] else COLLISION if is_crowded(world, agent, cell) else OK
    target, held = target_of(world, agent), world.held[agent]
    if world.stopped[agent]:
        return STOPPED
    if world.unskilled[agent, action]:
        return UNSKILLED
    if target != NOTHING and world.is_hidden[target]:
        return NOT_FOUND
    if not in_reach(layout, world, agent, target):
        return OUT_OF_REACH
    if is_shut_in(layout, world, target) or (action == PUT and is_shut(layout, world, target)):
        return SHUT_IN
    if action == PICK:
        possible = held == NOTHING and layout.portable[target]
    elif action == PUT:
        possible = held != NOTHING and layout.fits[held, target]
    elif action == OPEN:
        possible = is_shut(layout, world, target)
    elif action == CLOSE:
        possible = layout.opens[target] and world.is_open[target]
    elif action == TOGGLE:
        possible = layout.toggles[target]
    else:
        possible = held != NOTHING and layout.cuts[held] and layout.sliceable[target] and not world.is_sliced[target]
    if not possible:
        return IMPOSSIBLE
    if world.tick < world.runs_until[target]:
        return RUNNING
    return verdict_on_order(world, action, held if action == PUT else target, target)


@compiled
def act(layout: Record, world: Record, agent: int, action: int, outcome: int) -> None:
    """Record an action with its outcome and the events that it causes, and apply its effect if the outcome is `OK`."""
    if action == PICK and outcome == OK:
        outcome = grasp(world, agent)
    world.action[agent], world.outcome[agent] = action, min(outcome, REFUSED)
    world.features[agent, COLLIDED] = outcome == COLLISION
    world.features[agent, INVALID] = outcome == BUMP or outcome >= REFUSED
    world.collisions += outcome == COLLISION
    world.bumps += outcome == BUMP
    if action < WAIT and outcome == OK:
        before = distance_left(layout, world, agent)
        world.cell[agent] += STRIDES[action]
        world.features[agent, PROGRESS] = before - distance_left(layout, world, agent)
    target = target_of(world, agent)
    if action > WAIT and in_reach(layout, world, agent, target):
        world.handled[agent] = world.held[agent] if action == PUT else target
        if interferes(world, agent, action if outcome == OK else WAIT):
            world.features[agent, INTERFERED] = 1
            world.interferences += 1
        if outcome == TOO_EARLY and world.spoils:
            world.features[agent, INTERFERED] = 1
            world.spoiled += 1
        if outcome == OK:
            handle(layout, world, agent, action, target)


@compiled
def grasp(world: Record, agent: int) -> int:
    """Return the outcome of a pick that the rules allow. It may slip, and a heavy object needs a second agent."""
    thing = target_of(world, agent)
    if (world.random_state + 7919 * agent) * MULTIPLIER % MODULUS % 100 < world.slips:
        return SLIPPED
    if world.heavy[thing]:
        world.gripped[agent] = thing
        partner = co_lifter(world, agent)
        if partner == NOTHING:
            return TOO_HEAVY
        world.outcome[partner], world.features[partner, INVALID] = OK, 0
    return OK


@compiled
def co_lifter(world: Record, agent: int) -> int:
    """Return the other agent that has gripped this agent's target in this tick, or `NOTHING`."""
    for other in range(world.agents):
        if other != agent and world.gripped[other] == target_of(world, agent):
            return other
    return NOTHING


@compiled
def carrier(world: Record, thing: int, one: int, other: int) -> int:
    """Return which of two lifters keeps the object: the one that is to put it down, or else the lower number."""
    for subtask in range(world.subtasks):
        step, owner = world.step[subtask], world.owner[subtask]
        puts_it = step.verb == PUT and step.thing == thing and not world.done >> subtask & 1
        for lifter in (np.int64(one), np.int64(other)):
            if puts_it and owner == lifter:
                return int(lifter)
    return min(one, other)


@compiled
def end(layout: Record, world: Record) -> None:
    """Finish a tick: let its mishaps happen, mark the subtasks that are now done, and check whether all goals hold."""
    world.tick += 1
    for move in world.move[: world.moves]:
        if move.tick == world.tick and world.site[move.thing] == move.origin:
            world.parent[move.thing] = move.target
            carry(layout, world, move.thing, world.site[move.target])
    for agent in range(world.agents):
        if 0 <= world.stops_at[agent] <= world.tick and world.held[agent] == NOTHING:
            world.stopped[agent] = True
    advance(world)
    world.completed = world.tick >= world.quiet_from and all_goals_hold(world)
    world.features[:, TASK_DONE] = world.completed


@compiled
def is_over(world: Record) -> bool:
    """Return whether all goals hold, or the deadline has come."""
    return bool(world.completed or world.tick >= world.deadline)


@compiled
def is_busy(world: Record) -> bool:
    """Return whether the episode can go on under its plan: a working agent is ready, or only an appliance is left."""
    working = False
    for agent in range(world.agents):
        working |= is_ready(world, agent) and not world.stopped[agent]
    return bool(not is_over(world) and (working or (world.tick < world.quiet_from and all_goals_hold(world))))


@compiled
def handle(layout: Record, world: Record, agent: int, verb: int, target: int) -> None:
    """Apply the effect of a verb that the rules have allowed."""
    if verb == PICK:
        if world.heavy[target]:
            agent = carrier(world, target, agent, co_lifter(world, agent))
        world.held[agent], world.parent[target] = target, NOTHING
        carry(layout, world, target, NOTHING)
    elif verb == PUT:
        carry(layout, world, world.held[agent], world.site[target])
        world.parent[world.held[agent]], world.held[agent] = target, NOTHING
    elif verb == TOGGLE:
        world.is_on[target] = not world.is_on[target]
        world.runs_until[target] = world.tick + world.duration[target] * world.is_on[target]
        world.quiet_from = max(world.quiet_from, world.runs_until[target])
    elif verb == SLICE:
        world.is_sliced[target] = True
    else:
        world.is_open[target] = verb == OPEN
        for thing in range(layout.things):
            world.is_hidden[thing] = world.is_hidden[thing] and is_shut_in(layout, world, thing)


@compiled
def carry(layout: Record, world: Record, thing: int, site: int) -> None:
    """Move an object and everything inside it to a site, which is `NOTHING` when the object is picked up."""
    for other in range(layout.things):
        if is_within(world, other, thing):
            world.site[other] = site


@compiled
def interferes(world: Record, agent: int, done: int) -> bool:
    """Return whether the verb that the agent has just used interferes with another agent.

    It does if another agent has handled the same object in this tick, or if it takes or closes something that another's
    ready subtask needs. `done` is the verb if it succeeded, and `WAIT` if it was refused. Agents that lift
    a heavy object together do not interfere.
    """
    thing = world.handled[agent]
    for other in range(world.agents):
        if other == agent or thing == NOTHING or is_lifting(world, other, thing):
            continue
        if world.handled[other] == thing:
            return True
        if done in (PICK, CLOSE) and is_ready(world, other) and is_within(world, target_of(world, other), thing):
            return True
    return False


@compiled
def is_lifting(world: Record, agent: int, thing: int) -> bool:
    """Return whether the object is heavy, and the agent's current subtask is to pick it."""
    return bool(world.heavy[thing] and target_of(world, agent) == thing and verb_of(world, agent) == PICK)


@compiled
def advance(world: Record) -> None:
    """Mark subtasks as done, and give each agent its next one.

    A subtask is done once it is its agent's current one, the subtasks that it waits for are done, and its effect holds.
    """
    moved = True
    while moved:
        moved = False
        world.current[:] = NOTHING
        for subtask in range(world.subtasks):
            agent, step = world.owner[subtask], world.step[subtask]
            if world.done >> subtask & 1 or world.current[agent] != NOTHING:
                continue
            world.current[agent] = subtask
            in_own_hand = step.verb == PICK and not world.heavy[step.thing]
            achieved = world.held[agent] == step.thing if in_own_hand else holds(world, step)
            if achieved and is_ready(world, agent):
                world.done |= 1 << subtask
                world.features[agent, SUBTASK_DONE] += 1
                moved = True


@compiled
def holds(world: Record, fact: Record) -> bool:
    """Return whether the effect of a step holds, such as that an object is in a receptacle."""
    if fact.verb == PICK:
        return bool((world.held == fact.thing).any())
    if fact.verb == PUT:
        return bool(world.parent[fact.thing] == fact.target)
    if fact.verb == TOGGLE:
        return bool(world.is_on[fact.thing])
    if fact.verb == SLICE:
        return bool(world.is_sliced[fact.thing])
    return bool(world.is_open[fact.thing] == (fact.verb == OPEN))


@compiled
def all_goals_hold(world: Record) -> bool:
    """Return whether the jobs are done and the containers are closed again."""
    goal = 0
    while goal < world.goals and holds(world, world.goal[goal]):
        goal += 1
    return bool(goal == world.goals)


@compiled
def jobs_done(world: Record) -> int:
    """Count the jobs whose effects hold."""
    held = 0
    for goal in range(world.jobs):
        held += holds(world, world.goal[goal])
    return held


@compiled
def verdict_on_order(world: Record, verb: int, thing: int, target: int) -> int:
    """Return `OK` if the chore's ordering constraints allow this step now, and otherwise why they do not."""
    outcome = OK
    for row in range(world.orderings):
        step, fact = world.ordered[row], world.needed[row]
        if (step.verb, step.thing, step.target) == (verb, thing, target):
            if not holds(world, fact):
                return TOO_EARLY
            if fact.verb == TOGGLE and world.tick < world.runs_until[fact.thing]:
                outcome = RUNNING
    return outcome


@compiled
def is_ready(world: Record, agent: int) -> bool:
    """Return whether the agent has a subtask, and all subtasks that it waits for are done."""
    subtask = world.current[agent]
    return bool(subtask != NOTHING and not world.after[subtask] & ~world.done)


@compiled
def target_of(world: Record, agent: int) -> int:
    """Return the object that the agent must reach for its current subtask, or `NOTHING` if it has no subtask."""
    subtask = world.current[agent]
    return NOTHING if subtask == NOTHING else int(world.step[subtask].target)


@compiled
def verb_of(world: Record, agent: int) -> int:
    """Return the verb of the agent's current subtask, or `WAIT` if it has no subtask."""
    subtask = world.current[agent]
    return WAIT if subtask == NOTHING else int(world.step[subtask].verb)


@compiled
def site_of(world: Record, agent: int) -> int:
    """Return the object at whose recorded place the agent's target is now.

    Return `NOTHING` if the agent has no subtask, or if its target is being carried or has not been found.
    """
    target = target_of(world, agent)
    return NOTHING if target == NOTHING or world.is_hidden[target] else int(world.site[target])


@compiled
def distance_left(layout: Record, world: Record, agent: int) -> int:
    """Return the number of moves until the agent has its target in reach, or 0 if it has nowhere to go."""
    site = site_of(world, agent)
    return 0 if site == NOTHING else int(layout.distance[site, world.cell[agent]])


@compiled
def in_reach(layout: Record, world: Record, agent: int, thing: int) -> bool:
    """Return whether the agent can reach the object. One that is carried or not found cannot be reached."""
    site = NOTHING if thing == NOTHING or world.is_hidden[thing] else world.site[thing]
    return bool(site != NOTHING and layout.distance[site, world.cell[agent]] == 0)


@compiled
def is_crowded(world: Record, agent: int, cell: int) -> bool:
    """Return whether another agent stands on this cell or next to it, diagonals included."""
    for other in range(world.agents):
        x, z = world.cell[other] % SIDE - cell % SIDE, world.cell[other] // SIDE - cell // SIDE
        if other != agent and abs(x) <= 1 and abs(z) <= 1:
            return True
    return False


@compiled
def is_within(world: Record, thing: int, container: int) -> bool:
    """Return whether the object is the container itself, or is in or on it at any depth."""
    while thing != container and thing >= 0:
        thing = world.parent[thing]
    return thing == container


@compiled
def is_shut(layout: Record, world: Record, thing: int) -> bool:
    """Return whether the object is a closed container."""
    return bool(layout.opens[thing] and not world.is_open[thing])


@compiled
def is_shut_in(layout: Record, world: Record, thing: int) -> bool:
    """Return whether any container around the object is closed."""
    container = world.parent[thing]
    while container != NOTHING and not is_shut(layout, world, container):
        container = world.parent[container]
    return bool(container != NOTHING)
