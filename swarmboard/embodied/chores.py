"""Chores, which say what a team must achieve in a room, and plans, which say who does what in which order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from swarmboard.embodied.rooms import CELL_METRES, Room

Verb = Literal["pick", "put", "open", "close", "toggle", "slice"]
VERBS: tuple[Verb, ...] = get_args(Verb)
Observation = Literal["hinted", "local", "silent"]
"""The levels of observation, from the most to the least. `observations.py` says what each one hides."""
TIME_LIMIT = 300
"""The most ticks that any episode lasts."""
CLOSING = "Close every container that was opened"
"""The line that every instruction has."""


class Step(NamedTuple):
    """One verb applied to an object, such as putting the apple in the fridge.

    In goals and ordering constraints, a step stands for its effect: the fact that the apple is in the fridge.

    Args:
        verb: One of "pick", "put", "open", "close", "toggle" and "slice".
        object: The name of the object that the verb applies to.
        receptacle: The name of the receptacle that the object is put in or on. Only "put" takes one.

    Example:
        >>> sb.Step("put", "Apple", "Fridge").target
        'Fridge'
    """

    verb: Verb
    object: str
    receptacle: str | None = None

    @property
    def target(self) -> str:
        """The object that the agent must reach: the receptacle for "put", and otherwise the step's object."""
        return self.receptacle or self.object

    def __str__(self) -> str:
        return " ".join(filter(None, self))


class Move(NamedTuple):
    """A mishap that moves an object to a receptacle at some tick, unless an agent has taken it away before."""

    tick: int
    object: str
    receptacle: str


@dataclass(frozen=True)
class Mishaps:
    """What goes wrong while a chore is being done. The team is not told in advance."""

    slips: int = 0
    """The percentage of picks that fail."""
    moves: tuple[Move, ...] = ()
    """The objects that are moved."""
    stops: Mapping[int, int] = field(default_factory=dict)
    """For each agent that breaks down, the tick from which its arm stops for good once it is empty. It still walks."""


@dataclass(frozen=True, eq=False)
class Chore:
    """A household task for a team: a room, the jobs to do in it, and what makes them hard."""

    room: Room
    """The room, with all the objects that a plan may name."""
    jobs: tuple[Step, ...]
    """The steps whose effects must all hold at the end."""
    orderings: Mapping[Step, tuple[Step, ...]]
    """The ordering constraints. The simulator refuses a step until the effects of its listed steps hold."""
    path_flags: bool = True
    """Whether observations include values derived from shortest paths: best moves, distances and routes."""
    observation: Observation = "hinted"
    """How much the agents observe."""
    deadline: int = TIME_LIMIT
    """The number of ticks after which the episode ends in a timeout."""
    reference: int | None = None
    """The ticks that the central solver takes. If it is given, a slower success scores less than 1."""
    implicit: Mapping[str, tuple[Step, ...]] = field(default_factory=dict)
    """Sentences that the instruction has in place of some jobs, such as "Take everything to read to Sofa"."""
    spoils: bool = False
    """Whether a step that is tried too early also spoils its object, which fails the episode."""
    durations: Mapping[str, int] = field(default_factory=dict)
    """The ticks for which an appliance runs once it is switched on. Until then, its job is not finished."""
    heavy: frozenset[str] = frozenset()
    """The objects that are lifted only if two agents pick them in the same tick."""
    unskilled: Mapping[int, tuple[Verb, ...]] = field(default_factory=dict)
    """The verbs that an agent cannot use, by its number."""
    hiding_places: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each object that nobody has seen, the containers that it may be in. It is found when its own is opened."""
    mishaps: Mishaps = field(default_factory=Mishaps)
    """What goes wrong on the way."""

    @property
    def goals(self) -> tuple[Step, ...]:
        """All that must hold at the end: the jobs, and that each container that began closed is closed again."""
        closed = (name for name, thing in self.room.things.items() if thing.opens and not thing.is_open)
        return (*self.jobs, *(Step("close", name) for name in closed))

    def involved(self, *plans: "Plan") -> set[str]:
        """Return the names of the objects that the chore and these plans use, and of what they are in or on."""
        steps = (*self.jobs, *(subtask.step for plan in plans for subtask in plan.subtasks))
        named = {name for step in steps for name in (step.object, step.target)}
        named.update(*self.hiding_places.values(), (move.receptacle for move in self.mishaps.moves))
        return named.union(*map(self.room.containers, named))

    @property
    def instruction(self) -> str:
        """The chore in words for a prompt, as a bulleted list."""
        lines, implied = list(self.implicit), {job for jobs in self.implicit.values() for job in jobs}
        for step in dict.fromkeys((*(job for job in self.jobs if job not in implied), *self.orderings)):
            facts = " and ".join(_HOLDS[fact.verb].format(*fact[1:]) for fact in self.orderings.get(step, ()))
            lines.append(_ASKED[step.verb].format(*step[1:]) + (f", but only once {facts}" if facts else ""))
        return "\n".join(f"- {line}." for line in (*lines, CLOSING, *self._warnings()))

    def _warnings(self) -> Iterator[str]:
        if self.spoils:
            yield "A step that is tried too early spoils its thing, and the chore with it"
        for name, ticks in self.durations.items():
            yield f"{name} runs for as long as a walk of {ticks * CELL_METRES:g} metres, and the chore ends no sooner"
        for name in sorted(self.heavy):
            yield f"{name} is heavy: two agents must each pick it, and then one of them puts it down"
        for agent, verbs in self.unskilled.items():
            yield f"Agent {agent} cannot {' or '.join(verbs)}"
        for name, places in self.hiding_places.items():
            yield f"{name} is in {' or '.join(places)}, and cannot be seen until that is open"


_ASKED = {
    "pick": "Pick up {}", "put": "Take {} to {}", "open": "Open {}", "close": "Close {}", "toggle": "Switch {} on",
    "slice": "Slice {}",
}  # fmt: skip
_HOLDS = {
    "pick": "{} is held", "put": "{} has been taken to {}", "open": "{} is open", "close": "{} is closed",
    "toggle": "{} is on", "slice": "{} is sliced",
}  # fmt: skip


class Subtask(NamedTuple):
    """One entry of a plan: a step, the agent that does it, and the subtasks that it waits for.

    A subtask is ready when those that it waits for are done, and done when it is ready and its effect holds.

    Args:
        step: The verb and its objects, as an `sb.Step`.
        agent: The number of the agent that does it, counted from 0.
        after: The indices in `Plan.subtasks` of the subtasks that must be done first. An agent always does its own
            subtasks in order, so those need not be listed.

    Example:
        >>> subtask = sb.Subtask(sb.Step("put", "Apple", "Fridge"), agent=1, after=(0,))
        >>> print(subtask.step)
        put Apple Fridge
    """

    step: Step
    agent: int
    after: tuple[int, ...] = ()


class Plan(NamedTuple):
    """An assignment of subtasks to agents, and the order in which the agents have the right of way.

    Give it to the team with `episode.assign(plan)`. It is a named tuple, so `plan._replace(...)` makes a changed copy.

    Args:
        subtasks: From 1 to 60 subtasks. Each agent does its own in the order in which they are listed.
        priority: The numbers of all agents. An agent has the right of way over those listed after it.

    Example:
        Agent 0 opens the fridge while agent 1 fetches the apple, which it puts in once the fridge is open.

        >>> plan = sb.Plan(
        ...     subtasks=(
        ...         sb.Subtask(sb.Step("open", "Fridge"), agent=0),
        ...         sb.Subtask(sb.Step("pick", "Apple"), agent=1),
        ...         sb.Subtask(sb.Step("put", "Apple", "Fridge"), agent=1, after=(0,)),
        ...     ),
        ...     priority=(1, 0),
        ... )
        >>> [str(subtask.step) for subtask in plan.subtasks if subtask.agent == 1]
        ['pick Apple', 'put Apple Fridge']
    """

    subtasks: tuple[Subtask, ...]
    priority: tuple[int, ...]
