"""Checking whether a plan completes its chore, by applying the simulator's rules without any walking."""

import numpy as np

from swarmboard.embodied import rules, state
from swarmboard.embodied.chores import Plan
from swarmboard.embodied.grid import Grid
from swarmboard.embodied.state import Record, write_plan

REASONS = {
    state.OUT_OF_REACH: "it is being carried, or cannot be reached",
    state.SHUT_IN: "a container is closed",
    state.IMPOSSIBLE: "the thing does not allow it, or the agent's hand holds the wrong thing",
    state.TOO_EARLY: "the instruction puts something else first",
    state.OK: "the agent holds something else",
    state.RUNNING: "an appliance is still running",
    state.UNSKILLED: "it does not have that skill",
    state.STOPPED: "it has broken down",
    state.NOT_FOUND: "nobody has seen where that is",
    state.TOO_HEAVY: "it is heavy, and a second agent must pick it too",
}
"""The explanation for each verdict on a step that is stuck. Models read these, so they are part of the prompts."""


def obstacles(grid: Grid, plan: Plan) -> list[str]:
    """Return sentences that say which agents would get stuck in the plan, or an empty list if none would.

    The plan starts from the state of the grid's first episode, which is not changed. What is hidden there stays hidden,
    so that the answer does not give away where it is.
    """
    trials = (_simulate(grid, grid.worlds.copy()[0], plan, quickest, finds=False) for quickest in plan.priority)
    return next(filter(None, trials), [])


def is_valid(grid: Grid, plan: Plan) -> bool:
    """Return whether the plan reaches all goals from the grid's first episode, whichever agent is the quickest."""
    copies = [grid.worlds.copy()[0] for _ in plan.priority]
    for quickest, world in enumerate(copies):
        _simulate(grid, world, plan, quickest, finds=True)
    return all(rules.all_goals_hold(world) and not world.spoiled for world in copies)


def _simulate(grid: Grid, world: Record, plan: Plan, quickest: int, *, finds: bool) -> list[str]:
    """Play the plan in `world`, with agents teleporting to their targets and `quickest` acting whenever it can.

    Return a sentence for each agent that ends up with a ready subtask which it cannot do.
    """
    hidden = world.is_hidden.copy()
    write_plan(world, grid.chore, plan)
    rules.advance(world)
    world.gripped[:] = state.NOTHING
    world.slips = 0
    stuck: dict[int, str] = {}
    order = sorted(plan.priority, key=lambda agent: agent != quickest)
    while ready := [agent for agent in order if agent not in stuck and rules.is_ready(world, agent)]:
        agent = ready[0]
        subtask = world.current[agent]
        verdict = _attempt(grid.layout, world, agent)
        if not finds:
            world.is_hidden[:] = hidden
        if world.current[agent] == subtask:
            stuck[agent] = f"Agent {agent} cannot {plan.subtasks[subtask].step}: {REASONS[verdict]}."
        else:
            stuck.clear()
    return list(stuck.values())


def _attempt(layout: Record, world: Record, agent: int) -> int:
    """Put an agent beside its target, let it try its subtask, and return the verdict."""
    world.runs_until[:] = 0  # there are no ticks here, so every appliance has had its time
    if (site := rules.site_of(world, agent)) != state.NOTHING:
        world.cell[agent] = np.argmin(layout.distance[site])
    verb, thing, target = world.step[world.current[agent]].item()
    verdict = rules.verdict(layout, world, agent, verb)
    if (verb, verdict) == (state.PICK, state.OK):
        verdict = rules.grasp(world, agent)
    if verdict == state.TOO_EARLY and world.spoils:
        world.spoiled += 1
    if verdict == state.OK and thing in (target, world.held[agent]):
        rules.handle(layout, world, agent, verb, target)
        rules.advance(world)
        world.gripped[:] = state.NOTHING
    return verdict
