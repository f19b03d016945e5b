"""The LLM planner, and the LLM critic that sends its plans back."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from pydantic import BaseModel, NonNegativeInt

import swarmboard as sb
from swarmboard.embodied.asking import Asking, Unusable, array_of, object_of, read_json
from swarmboard.embodied.briefing import reminder
from swarmboard.embodied.chores import Chore
from swarmboard.embodied.plans import FORMATS, PlanForm, ask_plan, checked, plan_request, written
from swarmboard.harness.util.event_loop import together

SHARE = "Share the jobs among the agents, so that the chore ends soon."
REVIEW = """{briefing}

This plan was made for it. Each agent does its steps in order, and waits for others only where the plan says so.
{plan}

Check it against the chore and the verbs' rules. Is anything left undone, done too early, or done with a full hand or \
a closed container? Reply in JSON with "errors", a list of short sentences, which is empty if the plan is sound."""
REVISE = """{briefing}

Your last plan:
{plan}

A reviewer objects:
{errors}

Mend what is really wrong, and keep the rest. {request}"""
PLAN_TOKENS, REVIEW_TOKENS = 1600, 400
REVIEW_SCHEMA = object_of(errors=array_of({"type": "string", "maxLength": 200}, 0, 5))


@dataclass(frozen=True)
class PlannerSettings:
    """The options of the planner and its critic."""

    planner: Literal["llm", "oracle"] = "llm"
    """Who writes the plans: the model ("llm") or the scripted "oracle"."""
    revisions: NonNegativeInt = 3
    """Most revisions of a plan that the critic may ask for. At 0 the critic is not consulted."""
    plan_form: Annotated[PlanForm, sb.Added] = "lines"
    """How the model writes a plan: as short "lines", or as "json", which is longer but can be constrained."""


class _Review(BaseModel):
    """The critic's reply."""

    errors: list[str]


async def make_plan(
    mission: sb.Mission, model: sb.Model, critic: sb.Model, planning: PlannerSettings, asking: Asking
) -> sb.Plan | None:
    """Let the model write a plan and revise it until the critic has no objection. Return None if it is unusable.

    The validator's verdict on the plan goes into the item's notes, and is shown to neither model.
    """
    if planning.planner == "oracle":
        return mission.oracle_plan
    chore, form = mission.chore, planning.plan_form
    # Every prompt begins with the briefing, so that a server which caches prefixes reads the room only once.
    briefing = sb.paragraphs(mission.prompt, FORMATS[form], reminder(chore))
    request = plan_request(mission.agents, form)
    write = partial(ask_plan, asking, model, chore=chore, agents=mission.agents, max_tokens=PLAN_TOKENS, form=form)
    try:
        plan = await write(sb.paragraphs(briefing, f"{SHARE} {request}"))
        for revision in range(planning.revisions):
            errors = await _review(briefing, draft := written(plan, form), critic, asking)
            if errors is None:
                model.note(review="unusable")
            elif revision == 0:
                agrees = (not errors) == (mission.validity(plan) == "valid")
                model.note(critic="agrees" if agrees else "disagrees", revisions=0)
            if not errors:
                break
            model.note(revisions=revision + 1)
            listed = "\n".join(f"- {error}" for error in errors)
            plan = await write(REVISE.format(briefing=briefing, plan=draft, errors=listed, request=request))
    except Unusable:
        return noted(None, mission, model)
    return noted(plan, mission, model)


def noted(plan: sb.Plan | None, mission: sb.Mission, model: sb.Model) -> sb.Plan | None:
    """Note whether a plan is valid, invalid or unusable, and return it unless it is unusable."""
    try:
        usable = plan and checked(plan, mission.chore, mission.agents)
    except Unusable:
        usable = None
    model.note(plan=mission.validity(usable) if usable else "unusable")
    return usable


def missions_to_plan(
    train: Sequence[sb.Mission], dev: Sequence[sb.Mission], scenes: Sequence[Sequence[sb.Mission]], plans: int
) -> list[sb.Mission]:
    """Choose `plans` train missions, and a quarter as many of each other kind. A plan serves all its chore's starts."""
    few, other_chores = max(plans // 4, 1), [mission for mission in dev if mission.chore is not train[0].chore]
    asked = [*train[:plans], *other_chores[:few], *(mission for scene in scenes for mission in scene[:few])]
    return list({mission.id: mission for mission in asked}.values())


def plans_by_scene(bank: Mapping[Chore, Sequence[sb.Plan]], scenes: Sequence[Sequence[sb.Mission]]) -> dict[str, int]:
    """Count the plans that there are to train on in each floor plan."""
    counts = dict.fromkeys((scene[0].chore.room.scene for scene in scenes), 0)
    for chore in {mission.chore for scene in scenes for mission in scene} & bank.keys():
        counts[chore.room.scene] = counts.get(chore.room.scene, 0) + len(bank[chore])
    return counts


async def collect_plans(
    training: sb.Training, missions: Sequence[sb.Mission], planner: Callable[..., Awaitable[sb.Plan | None]]
) -> dict[Chore, list[sb.Plan]]:
    """Return the planner's usable plans for these missions by their chores, to train on."""
    bank: dict[Chore, list[sb.Plan]] = {}
    plans = await together(*(training.consult(planner, mission) for mission in missions))
    for mission, plan in zip(missions, plans, strict=True):
        if plan and _leaves_work(mission, plan):
            bank.setdefault(mission.chore, []).append(plan)
    return bank


def _leaves_work(mission: sb.Mission, plan: sb.Plan) -> bool:
    """Say whether a plan needs any action. One that only closes what is closed is done before its first tick."""
    episode = mission.begin()
    episode.assign(plan)
    return episode.busy


async def _review(briefing: str, plan: str, critic: sb.Model, asking: Asking) -> list[str] | None:
    """Return the critic's objections to a plan, or None if its reply is unusable."""
    prompt = REVIEW.format(briefing=briefing, plan=plan)
    try:
        review = await asking.ask(critic, prompt, REVIEW_SCHEMA, partial(read_json, shape=_Review), REVIEW_TOKENS)
    except Unusable:
        return None
    return [error for error in review.errors if error.strip()]
