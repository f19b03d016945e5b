"""Descriptions of a chore and of the current state of its room, for use in prompts."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from swarmboard.embodied.chores import CLOSING, Chore
from swarmboard.embodied.episodes import Episode
from swarmboard.embodied.rooms import SIGHT_METRES, Cell, metres
from swarmboard.embodied.state import NOTHING
from swarmboard.harness.search import paragraphs

RULES = """A team of robots, called agents, has a chore to do in one room. An agent walks to a thing by itself, and \
can then use one of these verbs:
- pick: takes up a thing. The agent's one hand must be empty, and every container round the thing open.
- put: leaves the thing that it has picked in or on a receptacle, which must be open if it has a door.
- open, close: for a container.
- toggle: switches a thing on.
- slice: cuts a thing. The agent must hold a knife.
Agents should not get in each other's way, nor close a container that another still needs."""


def brief(chore: Chore, *guides: str) -> str:
    """Return the rules, then any `guides` (instructions with examples), and then the chore.

    The chore comes last because a small model tends to copy whatever it read last.
    """
    return paragraphs(RULES, *guides, f"The chore:\n{chore.instruction}")


def reminder(chore: Chore) -> str:
    """Return the chore once more, with what is closed among the things that it names, for the end of a prompt.

    It tells nothing new. A small model forgets the chore over a long list of objects, and overlooks the doors in it.
    The line about closing is left out, because such a model then closes things at random.
    """
    doors = " ".join(dict.fromkeys(_doors(chore))) or "None of the things that it names is closed."
    jobs = chore.instruction.replace(f"\n- {CLOSING}.", "")
    return f"The chore once more:\n{jobs}\n{doors} Open and close nothing that the chore does not need."


def _doors(chore: Chore) -> Iterator[str]:
    things = chore.room.things
    closed = {name for name, thing in things.items() if thing.opens and not thing.is_open}
    unsearched = {place for places in chore.hiding_places.values() for place in places}
    for name in re.findall(r"\w+", chore.instruction):
        if name in things and not unsearched.intersection(containers := list(chore.room.containers(name))):
            around = (each for each in containers if each in closed)
            yield from (f"{name} is in {each}, which is closed: open it before the pick." for each in around)
            if name in closed:
                yield f"{name} is closed."


def situation(episode: Episode) -> str:
    """Describe the current state of all objects and agents."""
    return f"The things, with x and z in metres:\n{things(episode)}\n\nThe agents:\n{agents(episode)}"


def own_view(episode: Episode, agent: int) -> str:
    """Describe one agent and the things that it sees. Every thing is seen by at least one agent of the team."""
    seen = things(episode, partial(_sees, episode, agent)) or "- nothing"
    return f"The things that you see, with x and z in metres:\n{seen}\n\nYou:\n{agents(episode).splitlines()[agent]}"


def _sees(episode: Episode, agent: int, thing: int) -> bool:
    """An agent sees what it carries, what is within sight, and whatever no other agent is nearer to."""
    world = episode.world
    if (site := world.site[thing]) == NOTHING:
        while world.parent[thing] != NOTHING:
            thing = world.parent[thing]
        return bool(world.held[agent] == thing)
    distances = list(map(list(episode.chore.room.things.values())[site].metres_from, episode.cells))
    return bool(distances[agent] <= max(SIGHT_METRES, min(distances)))


def things(episode: Episode, shown: Callable[[int], bool] = lambda thing: True) -> str:
    """List each object whose index is `shown`, with its position, receptacle, and whether it is open, on or sliced.

    What is in a closed container is left out if that is one of the places where a hidden object may be.
    """
    world, all_things, lines = episode.world, list(episode.chore.room.things.values()), []
    unsearched = {place for places in episode.chore.hiding_places.values() for place in places}
    states = zip(*(world[name].tolist() for name in ("site", "parent", "is_open", "is_on", "is_sliced")), strict=True)
    for index, (thing, (site, inside, is_open, is_on, is_sliced)) in enumerate(zip(all_things, states, strict=False)):
        parent = None if inside == NOTHING else all_things[inside].name
        if not shown(index) or (parent in unsearched and not world.is_open[inside]):
            continue
        facts = ["carried" if site == NOTHING else _place(all_things[site].centre)]
        facts += [f"in or on {parent}"] if parent else []
        facts += ["open" if is_open else "closed"] if thing.opens else []
        facts += ["on" if is_on else "off"] if thing.toggles and not thing.portable else []
        facts += ["sliced"] if is_sliced else []
        lines.append(f"- {thing.name}: {', '.join(facts)}")
    return "\n".join(lines)


def agents(episode: Episode) -> str:
    """List each agent with its position and the object that it holds, and say if it has broken down."""
    return "\n".join(
        f"- Agent {agent}: {_place(cell)}, holds {episode.name(episode.world.held[agent]) or 'nothing'}"
        + ", has broken down and can use no verb" * bool(episode.world.stopped[agent])
        for agent, cell in enumerate(episode.cells)
    )


def _place(cell: Cell) -> str:
    return "at {:g} {:g}".format(*metres(cell))
