"""The oracle planner: list scheduling on the chore's own goals. It never errs, and it is not optimal."""

from collections.abc import Sequence
from copy import copy

from swarmboard.embodied.chores import Chore, Plan, Step, Subtask
from swarmboard.embodied.rooms import Cell


def oracle_plan(chore: Chore, starts: Sequence[Cell]) -> Plan:
    """Of the goals that can be next, give the one that can end soonest to the agent that ends it soonest."""
    draft = _Draft(chore, starts)
    left = [goal for goal in chore.goals if goal.verb != "slice"]  # the blade's carrier slices on its way
    while left:
        ready = [goal for goal in left if draft.allows(goal)]
        options = [(draft.extended(agent, goal), agent, goal) for goal in ready for agent in range(len(starts))]
        draft, _, goal = min(options, key=lambda option: option[0].cost(option[1]))
        left.remove(goal)
    busiest_first = sorted(range(len(starts)), key=lambda agent: -draft.free[agent])
    return Plan(draft.subtasks, tuple(busiest_first))


class _Draft:
    """A plan so far, with the times that it would take in an empty room."""

    def __init__(self, chore: Chore, starts: Sequence[Cell]) -> None:
        self._room, self._cells, self.free = chore.room, list(starts), [0] * len(starts)
        self._jobs = {goal: _job(chore, goal) for goal in chore.goals}
        self._needs = {step: _needs(chore, step) for job in self._jobs.values() for step in job}
        self._ends: dict[Step, int] = {}
        self._waited = 0
        self.subtasks: tuple[Subtask, ...] = ()

    def cost(self, agent: int) -> tuple[int, int]:
        """Of agents that would end together, the one that stands about least is least in the way."""
        return self.free[agent], self._waited

    def allows(self, goal: Step) -> bool:
        job = self._jobs[goal]
        return all(fact in self._ends or fact in job for step in job for fact in self._needs[step])

    def extended(self, agent: int, goal: Step) -> "_Draft":
        draft = copy(self)
        draft._cells, draft.free, draft._ends, draft._waited = self._cells[:], self.free[:], dict(self._ends), 0
        for step in self._jobs[goal]:
            if step not in draft._ends:
                draft._add(agent, step)
        return draft

    def _add(self, agent: int, step: Step) -> None:
        room, needs = self._room, self._needs[step]
        arrival = self.free[agent] + room.distances(step.target)[self._cells[agent]]
        start = max([arrival, *(self._ends[fact] for fact in needs)])
        self._waited += start - arrival
        self._cells[agent] = room.arrival(step.target, self._cells[agent])
        self.free[agent] = self._ends[step] = start + 1
        after = tuple(n for n, other in enumerate(self.subtasks) if other.step in needs and other.agent != agent)
        self.subtasks += (Subtask(step, agent, after),)


def _job(chore: Chore, goal: Step) -> list[Step]:
    """The steps of one agent that reach the goal."""
    slices = [fact for fact in chore.orderings.get(goal, ()) if fact.verb == "slice"]
    steps = [Step("pick", goal.object), *slices, goal] if goal.verb == "put" else [goal]
    return [each for step in steps for each in (*_openings(chore, step), step)]


def _openings(chore: Chore, step: Step) -> list[Step]:
    things = chore.room.things
    names = [*chore.room.containers(step.target), *filter(None, [step.receptacle])]
    return [Step("open", name) for name in names if things[name].opens and not things[name].is_open]


def _needs(chore: Chore, step: Step) -> list[Step]:
    """What must come before it. A container is closed after all its uses."""
    needs = [*chore.orderings.get(step, ()), *_openings(chore, step)]
    if step.verb == "close":
        opening = Step("open", step.object)
        needs += [use for goal in chore.goals for use in _job(chore, goal) if opening in _openings(chore, use)]
    return needs
