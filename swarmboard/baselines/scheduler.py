"""The scripted ceiling: what the task allows when nothing has to be planned by a model or learned."""

from swarmboard.embodied.missions import Mission, follow
from swarmboard.embodied.walking import carry_out
from swarmboard.harness.contracts import System, never
from swarmboard.harness.models.handle import Model


async def scheduler(mission: Mission, model: Model) -> str:
    """A ceiling, not a method: the oracle's plan, with one script that steers all agents."""
    return await follow(mission, mission.oracle_plan, model, carry_out, together=True)


SCHEDULER = System("scheduler", scheduler, track="embodied", needs_model=never, ceiling=True)
