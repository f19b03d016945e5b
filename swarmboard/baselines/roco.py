"""RoCo (Mandi et al., 2024): the agents talk until they agree on their next steps, and the room may object."""

import re
from itertools import cycle, islice
from typing import cast

from pydantic import PositiveInt

from swarmboard.embodied.asking import Unusable
from swarmboard.embodied.briefing import brief, situation
from swarmboard.embodied.chores import VERBS, Plan, Step, Subtask, Verb
from swarmboard.embodied.episodes import Episode
from swarmboard.embodied.missions import KIND, Mission, timed
from swarmboard.embodied.plans import checked
from swarmboard.embodied.validator import obstacles
from swarmboard.embodied.walking import carry_out
from swarmboard.harness.contracts import Effort, System
from swarmboard.harness.errors import Overflow
from swarmboard.harness.models.handle import Model
from swarmboard.harness.search import paragraphs

PROTOCOL = """The agents work in rounds. In each they talk in turn, and then each takes one step or waits. Keep what \
you say short. Once all have spoken and agree, one of them ends its turn with EXECUTE and a line for every agent, like:
EXECUTE
Agent 0: put Mug Locker
Agent 1: pick Vase
Agent 2: wait"""
TURN = "You are agent {agent}. {urge}What do you say?"
URGE = "This is the last turn, so end with EXECUTE and the lines. "
TOKENS = 512
_LINE = re.compile(r"\W*(?:\d\W+)?agent ?(\d+)\W+(.*)", re.IGNORECASE)
_FILLERS = {"up", "the", "in", "into", "on", "onto", "to"}


async def roco(
    mission: Mission, model: Model, rounds: PositiveInt = 30, attempts: PositiveInt = 5, turns: PositiveInt = 10
) -> str:
    """The agents agree on one step each by dialogue, round after round, and a script carries the steps out."""
    history: list[str] = []
    async with mission.episode() as episode:
        while len(history) < rounds and not episode.over:
            plan, verdict = await _agree(episode, model, history, attempts, turns)
            model.note(plan=verdict)
            if plan is None:
                break
            episode.assign(plan)
            await timed(model, carry_out, episode)
            history.append(f"{len(history) + 1}. " + "; ".join(f"agent {n}: {step}" for step, n, _ in plan.subtasks))
    if episode.stages and not episode.over and verdict == "valid":  # its rounds ran out
        model.note(plan="invalid")
    return episode.reply


async def _agree(
    episode: Episode, model: Model, history: list[str], attempts: int, turns: int
) -> tuple[Plan | None, str]:
    done = "\n".join(["Earlier rounds:", *history]) if history else ""
    context = paragraphs(brief(episode.chore, PROTOCOL), done, situation(episode))
    objections, verdict = list[str](), "unusable"
    for attempt in range(attempts):
        try:
            last_word = await _talk(paragraphs(context, *objections), model, episode.agents, turns)
            plan = read_proposal(last_word, episode)
        except (Unusable, Overflow) as fault:
            faults, verdict = [str(fault)], "unusable"
        else:
            if not (faults := obstacles(episode.chore, episode.grid.worlds, plan)):
                return plan, "valid"
            verdict = "invalid"
        objections.append(f"Proposal {attempt + 1} of this round was refused. {' '.join(faults)}")
    return None, verdict


async def _talk(context: str, model: Model, agents: int, turns: int) -> str:
    said: list[str] = []
    turns = max(turns, agents)
    for agent in islice(cycle(range(agents)), turns):
        turn = TURN.format(agent=agent, urge=URGE * (len(said) == turns - 1))
        reply = await model.agent(f"agent {agent}").ask(paragraphs(context, *said, turn), max_tokens=TOKENS)
        said.append(f"Agent {agent} says: {reply}")
        if len(said) >= agents and "EXECUTE" in reply:
            break
    return reply


def read_proposal(reply: str, episode: Episode) -> Plan:
    """Raises `Unusable`."""
    _, marker, lines = reply.rpartition("EXECUTE")
    names = {name.lower(): name for name in episode.chore.room.things}
    matches = [match for line in lines.splitlines() if (match := _LINE.fullmatch(line))]
    if not marker or sorted(match[1] for match in matches) != list(map(str, range(episode.agents))):
        raise Unusable("It needs EXECUTE, and after that one line for every agent.")
    subtasks = []
    for agent, text in (match.groups() for match in matches):
        verb, *things = [word for word in re.findall(r"[^\W_]+", text.lower()) if word not in _FILLERS] or [""]
        if verb in VERBS and 0 < len(things) < 3:
            subtasks.append(Subtask(Step(cast(Verb, verb), *(names.get(each, each) for each in things)), int(agent)))
        elif verb != "wait":
            raise Unusable(f"The line of agent {agent} is neither a verb with its things, nor wait.")
    if not subtasks:
        raise Unusable("Not all agents may wait.")
    return checked(Plan(tuple(subtasks), tuple(range(episode.agents))), episode.chore, episode.agents)


ROCO = System("roco", roco, kind=KIND, effort=lambda *_: Effort((30, 200), (30, 150), 2, greedy=True), track="embodied")
