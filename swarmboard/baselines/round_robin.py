"""A script that deals out jobs in turn. A planner that does not beat it has shown no need for a language model."""

from itertools import cycle

import swarmboard as sb
from swarmboard.embodied.oracle import Draft


def dealt_plan(mission: sb.Mission) -> sb.Plan:
    """Deal the jobs to the agents in turn, in the instruction's order as far as its constraints allow.

    It knows only what the instruction says. It opens every container that a hidden object may be in, and expects no
    agent to break down.
    """
    chore, team = mission.chore, range(mission.agents)
    draft = Draft(chore, mission.cells, team, lambda name: chore.hiding_places.get(name) or chore.room.containers(name))
    turns = cycle(team)
    while draft.left:
        job = draft.ready()[0]
        draft = draft.extended(next(agent for agent in turns if agent in draft.able(*job)), job)
    return sb.Plan(draft.subtasks, tuple(team))


@sb.system(name="round-robin", version=1, track="embodied", needs_model=False, floor=True)
async def round_robin(mission: sb.Mission, model: sb.Model) -> str:
    """A floor for planners: the jobs are dealt out in turn, whatever the distances, and the executor does the rest."""
    model.note(plan=mission.validity(plan := dealt_plan(mission)))
    return await sb.follow(mission, plan, model, sb.carry_out, together=True)
