"""An embodied system that needs no model: bench run --system examples/one_at_a_time.py --seeds 1"""

import swarmboard as sb
from swarmboard.embodied.walking import carry_out


@sb.system(track="embodied", needs_model=lambda options: False)
async def one_at_a_time(mission: sb.Mission, model: sb.Model) -> str:
    """The oracle's subtasks, each begun only when the last is done."""
    plan = mission.oracle_plan
    async with mission.episode() as episode:
        for subtask in plan.subtasks:
            episode.assign(plan._replace(subtasks=(subtask._replace(after=()),)))
            carry_out(episode)
    return episode.reply
