"""A scripted model that plans a chore well, or makes the slips that a test asks for."""

import json
import re

from swarmboard.embodied.oracle import oracle_plan
from swarmboard.embodied.plans import written
from swarmboard.marl.rewards import HAND_WRITTEN

APPROVED, OBJECTION = '{"errors": []}', '{"errors": ["The last subtask is missing."]}'
REWARD = json.dumps({"terms": [term.model_dump() for term in HAND_WRITTEN.terms]})


def cut_short(plan):
    return plan._replace(subtasks=plan.subtasks[:-1])


class Planner:
    def __init__(self, *missions, slips=False):
        self._missions, self._slips = missions, slips

    def __call__(self, prompt):
        if "Design their reward" in prompt:
            return REWARD
        if "Say who should do each now" in prompt:
            return json.dumps({"agents": list(map(int, re.findall(r"now agent (\d)", prompt)))})
        if '"edges"' in prompt:
            return '{"edges": [[0, 1], [1, 0]]}'
        mission = next(each for each in self._missions if each.chore.instruction in prompt)
        plan = oracle_plan(mission.chore, mission.cells)
        if "This plan was made for it" in prompt:
            return APPROVED if any(written(plan, form) in prompt for form in ("lines", "json")) else OBJECTION
        if "You are agent" in prompt:
            step, doer, _ = plan.subtasks[len(re.findall(r"^\d+\. agent", prompt, re.MULTILINE))]
            return "EXECUTE\n" + "\n".join(f"Agent {n}: {step if n == doer else 'wait'}" for n in range(mission.agents))
        if "Write the plan in" in prompt:
            plan = cut_short(plan) if self._slips and "A reviewer objects" not in prompt else plan
            return written(plan, "json" if "A plan is in JSON" in prompt else "lines")
        return "Some thoughts."
