"""What a team is asked to do in a room, and a plan for doing it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from swarmboard.embodied.rooms import Room

Verb = Literal["pick", "put", "open", "close", "toggle", "slice"]
VERBS: tuple[Verb, ...] = get_args(Verb)


class Step(NamedTuple):
    """One use of a verb. It also stands for the fact that it brings about, such as that the apple is in the fridge."""

    verb: Verb
    object: str
    receptacle: str | None = None
    """Only for "put"."""

    @property
    def target(self) -> str:
        """What the agent has to reach."""
        return self.receptacle or self.object

    def __str__(self) -> str:
        return " ".join(filter(None, self))


@dataclass(frozen=True, eq=False)
class Chore:
    room: Room
    jobs: tuple[Step, ...]
    orderings: Mapping[Step, tuple[Step, ...]]
    """A step is refused until these facts hold."""
    path_flags: bool = True
    """Whether agents see what shortest paths tell: the way on, the distance left, and the others' routes."""

    @property
    def goals(self) -> tuple[Step, ...]:
        """The jobs, and that what was closed at the start is closed."""
        closed = (name for name, thing in self.room.things.items() if thing.opens and not thing.is_open)
        return (*self.jobs, *(Step("close", name) for name in closed))

    @property
    def instruction(self) -> str:
        lines = []
        for step in dict.fromkeys((*self.jobs, *self.orderings)):
            facts = " and ".join(_HOLDS[fact.verb].format(*fact[1:]) for fact in self.orderings.get(step, ()))
            lines.append(_ASKED[step.verb].format(*step[1:]) + (f", but only once {facts}" if facts else ""))
        return "\n".join(f"- {line}." for line in (*lines, "Close every container that was opened"))


_ASKED = {"pick": "Pick up {}", "put": "Take {} to {}", "toggle": "Switch {} on", "slice": "Slice {}"}
_HOLDS = {"put": "{} has been taken to {}", "close": "{} is closed", "toggle": "{} is on", "slice": "{} is sliced"}


class Subtask(NamedTuple):
    step: Step
    agent: int
    after: tuple[int, ...] = ()
    """The subtasks to wait for, by their places in the plan. An agent's own earlier ones go without saying."""


class Plan(NamedTuple):
    subtasks: tuple[Subtask, ...]
    """Each agent does its own in this order."""
    priority: tuple[int, ...]
    """All agents; an earlier one has the right of way."""
