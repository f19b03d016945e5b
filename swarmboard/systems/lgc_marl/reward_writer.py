"""The LLM that writes the reward, term by term and each with its reason."""

from pydantic import BaseModel, Field

import swarmboard as sb
from swarmboard.embodied.asking import Asking, Unusable, array_of, object_of, read_json
from swarmboard.embodied.briefing import brief
from swarmboard.embodied.chores import TIME_LIMIT
from swarmboard.marl.expressions import MAX_LENGTH, BadExpression
from swarmboard.marl.rewards import CLIP, Reward, Term

MOST_TERMS, REWARD_TOKENS = 10, 900
GUIDE = f"""The chore below is already broken into subtasks. The agents will learn by reinforcement to carry \
them out, one tick at a time. An episode fails if there is a single collision or interference, or if it lasts \
{TIME_LIMIT} ticks.

These features describe one tick for one agent:
- progress: 1 if it moved a step nearer to its target, -1 if it moved away, else 0
- subtask_done: how many of its subtasks it finished
- collision: 1 if it ran into another agent
- interference: 1 if it took or closed what another needed
- invalid_action: 1 if its action was refused for another reason
- task_done: 1 if the whole chore was finished

The reward is a sum of terms, clipped to between -{CLIP:g} and {CLIP:g}. Reply in JSON with "terms", a list in which \
each has a "rationale" (one sentence), a "scope" ("individual", or "team" for the mean over all agents), a "weight" \
(a number) and an "expression". An expression may hold the features, numbers, + - * /, comparisons, min, max, abs, \
clip(x, low, high) and where(condition, x, y). One term might be:
{{"rationale": "Time is short.", "scope": "team", "weight": -0.01, "expression": "1 - task_done"}}"""
WRITE = """Design their reward, which must serve other chores too. Give a term to each of the features progress, \
subtask_done, collision, interference, invalid_action and task_done. There are no other names, and an expression may \
be just a feature's name. The agents will seek what has a positive weight, and avoid what has a negative one. Make \
each weight as large as the feature matters."""
_TERM = object_of(
    rationale={"type": "string", "maxLength": 200},
    scope={"enum": ["individual", "team"]},
    weight={"type": "number"},
    expression={"type": "string", "maxLength": MAX_LENGTH},
)
SCHEMA = object_of(terms=array_of(_TERM, 1, MOST_TERMS))


class _Written(BaseModel):
    """The model's reply."""

    terms: list[Term] = Field(min_length=1, max_length=MOST_TERMS)


async def write_reward(mission: sb.Mission, model: sb.Model, asking: Asking) -> Reward:
    """Ask the model for a reward function for this chore. Raise `Unusable` if it gives none that can be used."""
    return await asking.ask(
        model, sb.paragraphs(brief(mission.chore, GUIDE), WRITE), SCHEMA, read_reward, REWARD_TOKENS
    )


def read_reward(reply: str) -> Reward:
    """Read a reward function from the model's JSON. Raise `Unusable`, with the reason, if that fails."""
    try:
        return Reward(read_json(reply, _Written).terms)
    except BadExpression as error:
        raise Unusable(f"{error}.") from None
