"""The forms in which models write plans, and the checks that a plan must pass to be usable.

The messages of the `Unusable` errors here are sent to the model when it is asked again, so they are part of the
prompts.
"""

import json
import re
from collections.abc import Sequence
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator

from swarmboard.embodied import plan_lines
from swarmboard.embodied.asking import Asking, Unusable, array_of, object_of, read_json
from swarmboard.embodied.chores import VERBS, Chore, Plan, Step, Subtask
from swarmboard.embodied.phrases import read_step
from swarmboard.embodied.state import MOST_SUBTASKS
from swarmboard.harness.models.handle import Model
from swarmboard.harness.util.names import as_list

PlanForm = Literal["lines", "json"]
FORMAT = """A plan is in JSON. Each subtask has an "id", a "verb", an "object", a "receptacle" (null unless the \
verb is put), the "agent" that does it, and "after": the ids of other agents' subtasks that must be finished first. \
Each agent does its subtasks in the order listed. "priority" lists the agents by right of way; any left out come last.

An example from another room, for two agents that are to take Mug to a closed Locker:
{"subtasks": [\
{"id": 1, "verb": "open", "object": "Locker", "receptacle": null, "agent": 1, "after": []}, \
{"id": 2, "verb": "pick", "object": "Mug", "receptacle": null, "agent": 0, "after": []}, \
{"id": 3, "verb": "put", "object": "Mug", "receptacle": "Locker", "agent": 0, "after": [1]}, \
{"id": 4, "verb": "close", "object": "Locker", "receptacle": null, "agent": 1, "after": [3]}], "priority": [0, 1]}"""
FORMATS = {"lines": plan_lines.FORMAT, "json": FORMAT}
"""What a prompt says about each form."""


def _as_list(value: object) -> object:
    return [] if value is None else as_list(value)


def _without_title(agent: object) -> object:
    return re.sub(r"(?i)^agent[ _]?", "", agent) if isinstance(agent, str) else agent


_Id = Annotated[int | str, AfterValidator(str)]
_Agent = Annotated[int, BeforeValidator(_without_title)]


# The shape of a plan in a model's reply. Pydantic would put a docstring into the schema, so these two have none.
class _Subtask(BaseModel):
    id: _Id
    verb: str
    object: str
    receptacle: str | None = None
    agent: _Agent
    after: Annotated[list[_Id], BeforeValidator(_as_list)] = []

    def step(self, chore: Chore) -> Step:
        has_receptacle = (self.receptacle or "").lower() not in ("", "null", "none")
        return read_step(f"{self.verb} {self.object}" + f" in {self.receptacle}" * has_receptacle, chore)


class _Plan(BaseModel):
    subtasks: list[_Subtask]
    priority: Annotated[list[_Agent], BeforeValidator(_as_list)] = []


def plan_schema(chore: Chore, agents: int) -> dict[str, Any]:
    """Return a JSON schema for plans that name only the chore's objects and the team's agents.

    A plan that fits the schema can still be unusable or wrong.
    """
    thing, agent = {"enum": list(chore.room.things)}, {"enum": list(range(agents))}
    number = {"type": "integer", "minimum": 0, "maximum": MOST_SUBTASKS}

    def subtask(verbs: Sequence[str], receptacle: dict[str, Any]) -> dict[str, Any]:
        step = {"verb": {"enum": list(verbs)}, "object": thing, "receptacle": receptacle}
        return object_of(id=number, **step, agent=agent, after=array_of(number, 0, 12))

    either = {"anyOf": [subtask(["put"], thing), subtask([verb for verb in VERBS if verb != "put"], {"type": "null"})]}
    return object_of(subtasks=array_of(either, 1, MOST_SUBTASKS), priority=array_of(agent, 0, agents))


def plan_request(agents: int, form: PlanForm) -> str:
    """Return the last sentences of a prompt that asks for a plan."""
    team = ", ".join(f"Agent {agent}" for agent in range(agents))
    shape = f"in exactly {agents} lines" if form == "lines" else "in JSON"
    return f"Write the plan {shape}, for {team}. Use only the verbs {', '.join(VERBS)}. Add no explanation."


async def ask_plan(
    asking: Asking, model: Model, prompt: str, chore: Chore, agents: int, max_tokens: int, form: PlanForm
) -> Plan:
    """Ask the model for a plan, with the retries that `asking` allows. Raise `Unusable` if none is usable."""
    read = partial(read_plan, chore=chore, agents=agents, form=form)
    return await asking.ask(model, prompt, plan_schema(chore, agents) if form == "json" else None, read, max_tokens)


def read_plan(reply: str, chore: Chore, agents: int, form: PlanForm = "json") -> Plan:
    """Parse and check the plan in a model's reply. Raise `Unusable`, with the reason, if it cannot be used.

    A plan in JSON is read even if lines were asked for.
    """
    if form == "lines" and '"subtasks"' not in reply:
        return checked(plan_lines.read_lines(reply, chore, agents), chore, agents)
    parsed = read_json(reply, _Plan)
    places = {subtask.id: place for place, subtask in enumerate(parsed.subtasks)}
    if len(places) < len(parsed.subtasks):
        raise Unusable("Two subtasks have the same id.")
    if unknown := {other for subtask in parsed.subtasks for other in subtask.after} - places.keys():
        raise Unusable(f'"after" names {str(min(unknown))[:40]}, which is the id of no subtask.')
    subtasks = (
        Subtask(each.step(chore), each.agent, tuple(map(places.__getitem__, each.after))) for each in parsed.subtasks
    )
    return checked(Plan(tuple(subtasks), tuple(dict.fromkeys([*parsed.priority, *range(agents)]))), chore, agents)


def written(plan: Plan, form: PlanForm) -> str:
    """Write a plan in one of the forms that `read_plan` reads."""
    return as_json(plan) if form == "json" else plan_lines.as_lines(plan)


def as_json(plan: Plan) -> str:
    """Write a plan in the JSON format that `read_plan` reads, with subtask ids counted from 1."""
    subtasks = [
        {"id": place + 1, **step._asdict(), "agent": agent, "after": [other + 1 for other in after]}
        for place, (step, agent, after) in enumerate(plan.subtasks)
    ]
    return json.dumps({"subtasks": subtasks, "priority": plan.priority})


def checked(plan: Plan, chore: Chore, agents: int) -> Plan:
    """Return the plan if it is well formed, and otherwise raise `Unusable` with the reason.

    This checks its size, its agents and objects, and that its dependencies have no cycle. It does not check whether the
    plan completes the chore, which `validator.py` does.
    """
    if not 0 < len(plan.subtasks) <= MOST_SUBTASKS:
        raise Unusable(f"A plan has 1 to {MOST_SUBTASKS} subtasks, not {len(plan.subtasks)}.")
    if sorted(plan.priority) != list(range(agents)) or any(not 0 <= each.agent < agents for each in plan.subtasks):
        raise Unusable(f"The agents are numbered 0 to {agents - 1}.")
    waits: TopologicalSorter[int] = TopologicalSorter()
    latest: dict[int, list[int]] = {}
    for place, (step, agent, after) in enumerate(plan.subtasks):
        if (step.verb == "put") != (step.receptacle is not None):
            raise Unusable("A put needs a receptacle, and no other verb takes one.")
        if unknown := {step.object, step.receptacle} - {None, *chore.room.things}:
            raise Unusable(f"There is no {min(map(str, unknown))[:40]!r} in the room.")
        if not all(0 <= other < len(plan.subtasks) for other in after):
            raise Unusable("A subtask waits for one that is not in the plan.")
        waits.add(place, *after, *latest.get(agent, ()))
        latest[agent] = [place]
    try:
        waits.prepare()
    except CycleError as error:
        circle = ", ".join(str(plan.subtasks[place].step) for place in error.args[1][1:])
        raise Unusable(f"These subtasks would wait for ever, in a circle: {circle}.") from None
    return plan
