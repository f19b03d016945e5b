"""SMART-LLM (Kannan et al., 2024): one model decomposes, forms coalitions and allocates, with no feedback."""

from typing import Annotated

from pydantic import NonNegativeInt

import swarmboard as sb
from swarmboard.embodied.asking import Asking, Unusable
from swarmboard.embodied.briefing import reminder
from swarmboard.embodied.plans import FORMATS, PlanForm, ask_plan, plan_request

EXAMPLE_JOBS = """An example from another room, where Mug and Vase go to a closed Locker and then Lamp is switched on:
Job A: open Locker.
Job B: pick Mug, put Mug in Locker. The put needs A.
Job C: pick Vase, put Vase in Locker. The put needs A.
Job D: close Locker. It needs B and C.
Job E: toggle Lamp. It needs B and C.
A, B and C can run side by side, and so can D and E."""
EXAMPLE_COALITIONS = """Agent 1 stands by Locker, so it takes A, and then C. Agent 0 is nearer to Mug, and takes B. \
Agent 1 ends at Locker and takes D, while agent 0 takes E."""
DECOMPOSE = "Break this chore into jobs. Give the steps of each, and say which jobs can run side by side. Be brief."
COALITIONS = (
    "Say which agent or agents should take each of these jobs, and why. Mind what each is able to do. Be brief."
)
ALLOCATE = "Put these jobs and coalitions together."
DECOMPOSE_TOKENS, COALITION_TOKENS, ALLOCATE_TOKENS = 1300, 400, 1400


@sb.system(
    name="smart-llm",
    version=2,
    kind="embodied",
    track="embodied",
    effort=lambda _, options, __: sb.Effort(
        calls=(3, 3 + options["retries"]), reply_tokens=(250, 700), quoted=2, greedy=True
    ),
)
async def smart_llm(
    mission: sb.Mission,
    model: sb.Model,
    constrain: bool = True,
    retries: Annotated[NonNegativeInt, sb.Added] = Asking.retries,
    together: Annotated[bool, sb.Added] = True,
    plan_form: Annotated[PlanForm, sb.Added] = "lines",
) -> str:
    """Three calls make one plan, which a script carries out.

    Args:
        constrain: Whether decoding of a plan in JSON is constrained to its schema. Some servers cannot do that.
        retries: How many times to ask again after an unusable reply, telling the model what was wrong with it.
        together: Whether the script steers all agents together, so that none collide.
        plan_form: How the model writes the plan: as short "lines", or as "json", which is longer.
    """
    try:
        plan = await _plan(mission, model, Asking(constrain, retries), plan_form)
    except (Unusable, sb.Overflow):
        model.note(plan="unusable")
        return ""
    model.note(plan=mission.validity(plan))
    return await sb.follow(mission, plan, model, sb.carry_out, together=together)


async def _plan(mission: sb.Mission, model: sb.Model, asking: Asking, form: PlanForm) -> sb.Plan:
    """Run the paper's three stages: decompose the chore, form coalitions, and allocate the subtasks."""
    room, chore = mission.prompt, reminder(mission.chore)
    jobs = await model.ask(sb.paragraphs(room, EXAMPLE_JOBS, chore, DECOMPOSE), max_tokens=DECOMPOSE_TOKENS)
    prompt = sb.paragraphs(room, EXAMPLE_JOBS, EXAMPLE_COALITIONS, chore, f"The jobs:\n{jobs}", COALITIONS)
    coalitions = await model.ask(prompt, max_tokens=COALITION_TOKENS)
    so_far = f"The jobs:\n{jobs}", f"The coalitions:\n{coalitions}"
    prompt = sb.paragraphs(room, FORMATS[form], chore, *so_far, f"{ALLOCATE} {plan_request(mission.agents, form)}")
    return await ask_plan(asking, model, prompt, mission.chore, mission.agents, ALLOCATE_TOKENS, form)
