"""A scripted plan for a single agent. A planner that does not beat it has shown no need for a team."""

from dataclasses import replace

import swarmboard as sb


@sb.system(name="one-agent", version=1, track="embodied", needs_model=False, floor=True)
async def one_agent(mission: sb.Mission, model: sb.Model) -> str:
    """A floor for planners: the first agent does the whole chore, and the others only step out of its way."""
    plan = replace(mission, cells=mission.cells[:1]).oracle_plan._replace(priority=tuple(range(mission.agents)))
    return await sb.follow(mission, plan, model, sb.carry_out, together=True)
