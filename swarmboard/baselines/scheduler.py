"""The scripted ceiling: what the task allows when nothing has to be planned by a model or learned."""

from swarmboard.embodied.missions import Mission, timed
from swarmboard.embodied.walking import carry_out
from swarmboard.harness.contracts import System, never
from swarmboard.harness.models.handle import Model


async def scheduler(mission: Mission, model: Model) -> str:
    """A ceiling, not a method: the oracle's plan, with one script that steers all agents."""
    async with mission.episode() as episode:
        episode.assign(mission.oracle_plan)
        await timed(model, carry_out, episode, together=True)
    return episode.reply


SCHEDULER = System("scheduler", scheduler, track="embodied", needs_model=never, ceiling=True)
