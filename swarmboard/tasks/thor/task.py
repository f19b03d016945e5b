"""The four tasks of the paper's table. Each has one chore, and an item is one set of starting cells."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import count, islice
from random import Random
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from swarmboard.embodied.chores import Chore
from swarmboard.embodied.missions import Mission, stated
from swarmboard.embodied.rooms import Room
from swarmboard.embodied.state import MOST_AGENTS
from swarmboard.harness.util.hashing import derive_seed
from swarmboard.tasks.thor import chores
from swarmboard.tasks.thor.base import Backend, EmbodiedTask
from swarmboard.tasks.thor.generated import generate
from swarmboard.tasks.thor.scenes import Scenes

SPLITS = {"test": 100, "dev": 64, "train": 512}
META_TRAINING = {10: 4, 16: 6, 209: 8, 215: 3, 311: 7, 325: 2, 406: 3, 410: 5}
"""The floor plan numbers of the meta-training scenes, each with the size of the team that trains in it."""
META_STARTS = 64
"""The number of missions in each meta-training scene."""


class ThorTask(EmbodiedTask):
    """The base of the paper's four tasks: one household chore for a team of agents in one type of room."""

    main: ClassVar[tuple[int, Callable[[Room], Chore]]]
    """The floor plan number of the main scene, and the function that builds its chore."""
    held_out: ClassVar[int]
    """The floor plan number of the held-out scene, whose chore is generated."""

    def __init__(
        self,
        agents: Annotated[int, Field(ge=2, le=MOST_AGENTS)] = 4,
        backend: Backend = "grid",
        scene: Literal["main", "held-out"] = "main",
        path_flags: bool = True,
    ) -> None:
        """Load the scene, and draw the starting cells of every item.

        Args:
            agents: The number of agents in the team, from 2 to 8.
            backend: The simulator: `grid` is our own, and `thor` is AI2-THOR's Unity build. Training always uses the
                grid.
            scene: The room to use: `main`, or `held-out` for another room of the same type with a generated chore.
            path_flags: Whether the agents observe values that are derived from shortest paths, such as which moves lead
                towards their targets.
        """
        number, make = self.main if scene == "main" else (self.held_out, generate)
        scenes = Scenes([self.main[0], self.held_out, *META_TRAINING])
        chore = replace(make(scenes.room(number)), path_flags=path_flags)
        elsewhere = cache(partial(_meta_training, scenes, path_flags))
        self.set_items(split_up(starts_of(chore, agents), SPLITS, elsewhere), backend)


class Kitchen(ThorTask):
    """Stock the fridge, heat a potato, lay the table, slice bread and wash up, in AI2-THOR's FloorPlan7."""

    name, main, held_out = "thor-kitchen", (7, chores.kitchen), 18


class LivingRoom(ThorTask):
    """Clear the table, pack a box and carry it to the table, in AI2-THOR's FloorPlan203."""

    name, main, held_out = "thor-living-room", (203, chores.living_room), 230


class Bedroom(ThorTask):
    """Fill a safe inside a cabinet and tidy the desk, in AI2-THOR's FloorPlan309."""

    name, main, held_out = "thor-bedroom", (309, chores.bedroom), 323


class Bathroom(ThorTask):
    """Restock two cabinets and hang up towels with very little space, in AI2-THOR's FloorPlan402."""

    name, main, held_out = "thor-bathroom", (402, chores.bathroom), 401


def starts_of(chore: Chore, agents: int) -> Iterator[Mission]:
    """Yield missions with random starting cells, without end.

    No two have the same set of cells in any order, so that no test item is ever trained on.
    """
    scene, seen = chore.room.scene, set()
    for seed in (derive_seed(scene, agents, draw) for draw in count()):
        if frozenset(cells := chore.room.scatter(agents, Random(seed))) not in seen:
            seen.add(frozenset(cells))
            yield Mission(f"{scene}/{len(seen) - 1}", stated(chore, cells), chore=chore, cells=cells, seed=seed)


def split_up(
    missions: Iterable[Mission], sizes: Mapping[str, int], elsewhere: Callable[[], Sequence[Sequence[Mission]]]
) -> list[Mission]:
    """Fill splits of these sizes with the first missions, and give each its id and its meta-training scenes."""
    ids = (f"{split}/{place}" for split, size in sizes.items() for place in range(size))
    return [replace(mission, id=item, elsewhere=elsewhere) for item, mission in zip(ids, missions, strict=False)]


def _meta_training(scenes: Scenes, path_flags: bool) -> list[list[Mission]]:
    """Return the missions of the meta-training scenes, as one list for each scene."""
    return [
        list(islice(starts_of(replace(generate(scenes.room(number)), path_flags=path_flags), agents), META_STARTS))
        for number, agents in META_TRAINING.items()
    ]
