"""SMART-LLM (Kannan et al., 2024): one model decomposes, forms coalitions and allocates, with no feedback."""

from functools import partial

from swarmboard.embodied.asking import Asking, Unusable
from swarmboard.embodied.missions import KIND, Mission, timed
from swarmboard.embodied.plans import FORMAT, plan_schema, read_plan
from swarmboard.embodied.walking import carry_out
from swarmboard.harness.contracts import Effort, System
from swarmboard.harness.models.handle import Model
from swarmboard.harness.search import paragraphs

DECOMPOSE = """Break the chore into jobs. Give the steps of each, and say which jobs can run side by side.

An example, for taking Mug and Vase to a closed Locker and then switching Lamp on:
Job A: open Locker.
Job B: pick Mug, put Mug in Locker. The put needs A.
Job C: pick Vase, put Vase in Locker. The put needs A.
Job D: close Locker. It needs B and C.
Job E: toggle Lamp. It needs B and C.
A, B and C can run side by side, and so can D and E.

Now the jobs of this chore:"""
COALITIONS = """Say which agent or agents should take each job, and why. All agents have the same skills.

For the example's jobs and two agents:
Agent 1 stands by Locker, so it takes A, and then C. Agent 0 is nearer to Mug, and takes B. Agent 1 ends at Locker \
and takes D, while agent 0 takes E.

Now for these jobs:"""
ALLOCATE = "Turn these jobs and coalitions into one plan."
DECOMPOSE_TOKENS, COALITION_TOKENS, ALLOCATE_TOKENS = 1300, 400, 1400


async def smart_llm(mission: Mission, model: Model, constrain: bool = True) -> str:
    """Three calls make one plan, which a script carries out."""
    jobs = await model.ask(paragraphs(mission.prompt, DECOMPOSE), max_tokens=DECOMPOSE_TOKENS)
    so_far = paragraphs(mission.prompt, f"The jobs:\n{jobs}")
    coalitions = await model.ask(paragraphs(so_far, COALITIONS), max_tokens=COALITION_TOKENS)
    prompt = paragraphs(so_far, f"The coalitions:\n{coalitions}", ALLOCATE, FORMAT)
    schema, read = (
        plan_schema(mission.chore, mission.agents),
        partial(read_plan, chore=mission.chore, agents=mission.agents),
    )
    try:
        plan = await Asking(constrain, retries=0).ask(model, prompt, schema, read, ALLOCATE_TOKENS)
    except Unusable:
        model.note(plan="unusable")
        return ""
    model.note(plan=mission.validity(plan))
    async with mission.episode() as episode:
        episode.assign(plan)
        await timed(model, carry_out, episode)
    return episode.reply


SMART_LLM = System(
    "smart-llm", smart_llm, kind=KIND, effort=lambda *_: Effort((3, 3), (250, 700), 2, greedy=True), track="embodied"
)
