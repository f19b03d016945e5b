"""Reading a chore that a user has written in a TOML file. docs/own-chore.md describes the format."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from swarmboard.embodied.asking import Unusable
from swarmboard.embodied.chores import TIME_LIMIT, Chore, Mishaps, Move, Step, Verb
from swarmboard.embodied.phrases import read_steps
from swarmboard.embodied.rooms import Room
from swarmboard.embodied.state import MOST_AGENTS, MOST_MOVES, MOST_ORDERINGS
from swarmboard.harness.config.suites import read_toml
from swarmboard.harness.errors import BadInput, cause, errors_prefixed_with, hint, quoted, unknown
from swarmboard.harness.util.names import as_list
from swarmboard.tasks.thor.scenes import FLOOR_PLANS, Scenes

MOST_JOBS = 20


def _without(title: str) -> BeforeValidator:
    return BeforeValidator(lambda text: re.sub(rf"(?i)^\s*{title}[ _-]?", "", text) if isinstance(text, str) else text)


_Names = Annotated[list[str], BeforeValidator(as_list)]
_Verbs = Annotated[list[Annotated[Verb, BeforeValidator(lambda verb: str(verb).lower())]], BeforeValidator(as_list)]
_Agent = Annotated[int, _without("agent"), Field(ge=0, lt=MOST_AGENTS)]
_Tick = Annotated[int, Field(ge=1, le=TIME_LIMIT)]


class ChoreFile(BaseModel):
    """The keys of a chore's file."""

    model_config = ConfigDict(extra="forbid")
    scene: Annotated[int, _without("floor ?plan")]
    jobs: _Names = Field(min_length=1, max_length=MOST_JOBS)
    agents: int = Field(2, ge=2, le=MOST_AGENTS)
    deadline: _Tick = TIME_LIMIT
    start: dict[str, str] = {}
    spoils: bool = False
    durations: dict[str, _Tick] = {}
    heavy: _Names = []
    cannot: dict[_Agent, _Verbs] = {}
    hidden: dict[str, _Names] = {}
    slips: int = Field(0, ge=0, le=90)
    moves: dict[_Tick, str] = Field({}, max_length=MOST_MOVES)
    stops: dict[_Agent, _Tick] = {}


def read_chore(path: Path) -> tuple[Chore, int]:
    """Return the chore in a file and the size of its team. Raise `BadInput` if anything in it is impossible."""
    values = read_toml(path, "a chore")
    with errors_prefixed_with(path):
        written = _validated(values)
        if written.scene not in FLOOR_PLANS:
            raise BadInput(f"There is no scene {written.scene}. They are 1-30, 201-230, 301-330 and 401-430.")
        room = Scenes([written.scene]).whole_room(written.scene)
        bare = Chore(room, (), {})
        placed = (_carrying(f"put {thing} in {home}", bare) for thing, home in written.start.items())
        bare = Chore(room.placed({step.object: step.target for step in placed}), (), {})
        return _chore(written, bare), written.agents


def _validated(values: Mapping[str, Any]) -> ChoreFile:
    if strange := values.keys() - ChoreFile.model_fields:
        raise unknown("key", min(strange), ChoreFile.model_fields)
    try:
        return ChoreFile.model_validate(values)
    except ValidationError as errors:
        error = errors.errors()[0]
        raise BadInput(f"{'.'.join(map(str, error['loc']))}: {cause(error).rstrip('.')}.") from None


def _chore(written: ChoreFile, bare: Chore) -> Chore:
    room, jobs, orderings = bare.room, list[Step](), dict[Step, tuple[Step, ...]]()
    for line in filter(str.strip, written.jobs):
        wording, *earlier = re.split(r"(?i)\b(?:and )?after\b", line)
        step = _step(wording, bare)
        if facts := [_step(fact, bare) for each in earlier for fact in re.split(r"(?i)\band\b", each)]:
            orderings[step] = (*orderings.get(step, ()), *facts)
        if step.verb in ("put", "toggle", "slice"):
            jobs.append(step)
        elif not facts:
            raise BadInput(f"{quoted(line)} is no job. A job is a put, a slice or a switch, and the rest follows.")
    if sum(map(len, orderings.values())) > MOST_ORDERINGS:
        raise BadInput(f'A chore can have at most {MOST_ORDERINGS} steps behind "after".')
    carried_off = {tick: _carrying(f"put {text}", bare) for tick, text in written.moves.items()}
    moves = (Move(tick, step.object, step.target) for tick, step in carried_off.items())
    return Chore(
        room,
        tuple(dict.fromkeys(jobs)),
        orderings,
        deadline=written.deadline,
        spoils=written.spoils,
        durations={_step(f"toggle {name}", bare).object: ticks for name, ticks in written.durations.items()},
        heavy=frozenset(_step(f"pick {name}", bare).object for name in written.heavy),
        unskilled={agent: tuple(verbs) for agent, verbs in written.cannot.items()},
        hiding_places=dict(_hiding_places(name, places, bare) for name, places in written.hidden.items()),
        mishaps=Mishaps(written.slips, tuple(moves), written.stops),
    )


def _hiding_places(name: str, places: list[str], bare: Chore) -> tuple[str, tuple[str, ...]]:
    things = bare.room.things
    thing, containers = _step(f"pick {name}", bare).object, [_step(f"open {each}", bare).object for each in places]
    if things[thing].inside not in containers or any(things[each].is_open for each in containers):
        raise BadInput(f"{thing} is hidden, so its places must be closed, and [start] must put it into one of them.")
    return thing, tuple(sorted(containers))


def _carrying(wording: str, bare: Chore) -> Step:
    """Read a put that happens without an agent. Its receptacle must be one that stays where it is."""
    if bare.room.things[(step := _step(wording, bare)).target].portable:
        raise BadInput(f"{step.object} can start in, or be moved to, only furniture, and not {step.target}.")
    return step


def _step(wording: str, bare: Chore) -> Step:
    """Read one step, and check that its objects allow it. "Take Egg to Fridge" is read as its put."""
    try:
        *_, step = read_steps(wording, bare)
    except Unusable as fault:
        names = sorted(bare.room.things)
        missing = re.match(r"There is no '(.*)'", str(fault))
        listing = f"{hint(missing[1], names)} {bare.room.scene} has {', '.join(names)}." if missing else ""
        raise BadInput(f"{quoted(wording.strip())}: {fault}{listing}") from None
    if reason := _why_not(step, bare.room):
        raise BadInput(f"Nobody can {step}: {reason}.")
    return step


def _why_not(step: Step, room: Room) -> str | None:
    thing, target = room.things[step.object], room.things[step.target]
    if step.verb in ("pick", "put") and not thing.portable:
        return f"{thing.name} cannot be carried"
    if step.verb == "put" and not (target.receptacle and target.kind in thing.fits):
        homes = sorted(each.name for each in room.things.values() if each.receptacle and each.kind in thing.fits)
        return f"AI2-THOR lets {thing.name} go only to {', '.join(homes) or 'nothing in this room'}"
    allowed = {"open": thing.opens, "close": thing.opens, "toggle": thing.toggles, "slice": thing.sliceable}
    return None if allowed.get(step.verb, True) else f"{thing.name} does not allow that"
