"""The compact form in which models write plans: a line for each agent, with its steps in order.

Its steps have no ids to refer to, because a small model then gives every step a dependency. The messages of the
`Unusable` errors here are sent to the model when it is asked again.
"""

import re
from collections.abc import Iterator
from itertools import groupby

from swarmboard.embodied.asking import Unusable
from swarmboard.embodied.chores import Chore, Plan, Step, Subtask
from swarmboard.embodied.phrases import read_fact, read_steps

FORMAT = """A plan has one line for each agent, with its steps in order and commas between them. Give each thing to \
one agent, which carries one thing at a time. An agent that needs another's work says "wait until". The agent on the \
first line has the right of way.

To take Jar to Stand, where nothing is closed:
Agent 0: pick Jar, put Jar on Stand
To take Flask to Locker, where Locker is closed:
Agent 1: pick Flask, open Locker, put Flask in Locker, close Locker
To take Tin to Bench, where Tin is in Trunk and Trunk is closed:
Agent 0: open Trunk, pick Tin, close Trunk, put Tin on Bench
To take Urn to Stand, but only once Tin has been taken to Bench:
Agent 1: pick Urn, wait until Tin is on Bench, put Urn on Stand"""
FACTS = {
    "pick": "{} is picked", "put": "{} is in {}", "open": "{} is open", "close": "{} is closed", "toggle": "{} is on",
    "slice": "{} is sliced",
}  # fmt: skip

_MARKUP = re.compile(r"[*`#]")
_LINE = re.compile(r"\s*+(-\s*+|\d{1,3}[.):]\s*+)?(?:agent[ _]?(\d{1,3})\s*+[:-])?(.*)", re.IGNORECASE)
_BETWEEN_STEPS = re.compile(r"[,;.]|\b(?:and|then)\b|(?<=\w) before(?: you)?\b", re.IGNORECASE)
_WAITING = re.compile(r"\W*+wait (?:until|till|for)\b", re.IGNORECASE)
_NO_STEP = re.compile(
    r"\W*+(?:(?:go|move|walk|navigate|head) (?:back |over )?(?:to|towards)\b|(?:wait|idle|(?:do )?nothing|none)?\W*+$)",
    re.IGNORECASE,
)


def read_lines(reply: str, chore: Chore, agents: int) -> Plan:
    """Read the last list of agents' lines in a reply, without checking the plan. Raise `Unusable` rather than guess.

    An agent may have several lines. A wait is for the first step that has that effect, on another's line if possible.
    One that no step follows has no effect.
    """
    lines, steps = list(_last_list(_MARKUP.sub("", reply))), list[tuple[Step, int, list[Step]]]()
    waits: dict[int, list[str]] = {}
    for agent, text in lines:
        for phrase in _BETWEEN_STEPS.split(text):
            if waiting := _WAITING.match(phrase):
                waits.setdefault(agent, []).append(phrase[waiting.end() :])
            elif not _NO_STEP.match(phrase):
                for step in read_steps(phrase, chore):
                    steps.append((step, agent, [read_fact(fact, chore) for fact in waits.pop(agent, [])]))

    def index_of(fact: Step, waiter: int) -> int:
        if not (found := [(agent == waiter, at) for at, (step, agent, _) in enumerate(steps) if step == fact]):
            raise Unusable(f"Agent {waiter} waits until {_worded(fact)}, but no step brings that about.")
        return min(found)[1]

    subtasks = (Subtask(step, agent, tuple(index_of(fact, agent) for fact in facts)) for step, agent, facts in steps)
    return Plan(tuple(subtasks), tuple(dict.fromkeys([*(agent for agent, _ in lines), *range(agents)])))


def _last_list(reply: str) -> Iterator[tuple[int, str]]:
    """Yield the agent and the text of each line in the last unbroken list that has a line for an agent."""
    lines = (match.groups() for line in reply.splitlines() if line.strip() and (match := _LINE.fullmatch(line)))
    lists = (list(own) for _, own in groupby(lines, lambda line: bool(line[0] or line[1])))
    if not (plans := [own for own in lists if any(agent for _, agent, _ in own)]):
        raise Unusable('It has no line such as "Agent 0: pick Jar, put Jar on Stand".')
    if {agent for own in plans for _, agent, _ in own} - {agent for _, agent, _ in plans[-1]} - {None}:
        raise Unusable("The agents' lines must stand together, with no other text between them.")
    agent = None
    for _, named, text in plans[-1]:
        if (agent := named or agent) is None:
            raise Unusable(f"{text[:60]!r} belongs to no agent.")
        yield int(agent), text


def as_lines(plan: Plan) -> str:
    """Write a plan in the form that `read_lines` reads."""

    def phrases(agent: int) -> Iterator[str]:
        for (verb, thing, receptacle), _, after in (each for each in plan.subtasks if each.agent == agent):
            yield from dict.fromkeys(f"wait until {_worded(plan.subtasks[other].step)}" for other in after)
            yield f"{verb} {thing}" + f" in {receptacle}" * bool(receptacle)

    return "\n".join(f"Agent {agent}: {', '.join(phrases(agent)) or 'nothing'}" for agent in plan.priority)


def _worded(fact: Step) -> str:
    return FACTS[fact.verb].format(*fact[1:])
