"""The geometry of a room: the grid cells that agents can stand on, and the objects in it."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from math import hypot
from random import Random

Cell = tuple[int, int]
"""A position on the floor as (x, z), in steps of `CELL_METRES`."""

CELL_METRES = 0.25
SIGHT_METRES = 1.5
"""The distance up to which AI2-THOR calls an object visible."""
REACH_METRES = 1.0
"""How far an agent can reach. AI2-THOR allows 1.5 m, but ours is less because we ignore lines of sight."""
DIRECTIONS = ((0, 1), (0, -1), (-1, 0), (1, 0))
"""The (x, z) offsets of the moves ahead, back, left and right, for an agent that faces yaw 0."""


@dataclass(frozen=True)
class Thing:
    """An object in a room, with its state at the start of an episode and what can be done with it."""

    name: str
    """A short name that is unique within a chore, such as "Cabinet2". Plans refer to the object by it."""
    id: str
    """The object's id in AI2-THOR."""
    kind: str
    """The object's type in AI2-THOR, such as "Cabinet"."""
    box: tuple[float, float, float, float]
    """The bounding box on the floor in metres: least x, greatest x, least z, greatest z."""
    inside: str | None = None
    """The name of the container that encloses the object at the start, if any."""
    fits: frozenset[str] = frozenset()
    """The kinds of receptacle that the object can be put in or on."""
    portable: bool = False
    """Whether an agent can pick it up."""
    receptacle: bool = False
    """Whether other objects can be put in or on it."""
    opens: bool = False
    """Whether it is a container that can be opened and closed."""
    is_open: bool = False
    """Whether it is open at the start."""
    toggles: bool = False
    """Whether it can be switched on and off."""
    is_on: bool = False
    """Whether it is switched on at the start."""
    sliceable: bool = False
    """Whether it can be sliced with a knife."""
    kilograms: float = 0
    """Its mass. No rule reads it, but generated chores choose their heavy objects by it."""

    @property
    def cuts(self) -> bool:
        """Whether an agent that holds this object can slice others."""
        return self.kind in ("Knife", "ButterKnife")

    @property
    def centre(self) -> Cell:
        """The cell nearest to the centre of the bounding box."""
        left, right, back, front = self.box
        return round((left + right) / 2 / CELL_METRES), round((back + front) / 2 / CELL_METRES)

    def metres_from(self, cell: Cell) -> float:
        """Return the distance from a cell to the bounding box, which is 0 if the cell is inside the box."""
        (x, z), (left, right, back, front) = metres(cell), self.box
        return hypot(max(left - x, x - right, 0), max(back - z, z - front, 0))


@dataclass(frozen=True, eq=False)
class Room:
    """A floor plan and its objects. All methods refer to where the objects are at the start of an episode."""

    scene: str
    """The name of the scene in AI2-THOR, such as "FloorPlan7"."""
    cells: frozenset[Cell]
    """The cells that an agent can stand on."""
    things: Mapping[str, Thing]
    """The objects by name."""
    placement: Mapping[str, str] = field(default_factory=dict)
    """The receptacle that each object starts in or on, if that is not where it was recorded."""
    recorded: "Room | None" = field(default=None, repr=False)
    """The room before that placement. All placements of a room share its distances."""
    _reach: dict[str, list[Cell]] = field(default_factory=dict, init=False, repr=False)
    _distances: dict[str, dict[Cell, int]] = field(default_factory=dict, init=False, repr=False)

    @property
    def unplaced(self) -> "Room":
        """The room with every object where it was recorded."""
        return self.recorded or self

    def placed(self, placement: Mapping[str, str]) -> "Room":
        """Return the room with each of these portable objects moved into or onto a piece of furniture."""
        moved = {
            name: replace(self.things[name], box=self.things[home].box, inside=home) for name, home in placement.items()
        }
        things = {**self.things, **moved}
        return Room(self.scene, self.cells, things, {**self.placement, **placement}, self.unplaced)

    @cached_property
    def corner(self) -> Cell:
        """The least x and the least z of any floor cell."""
        return min(x for x, _ in self.cells), min(z for _, z in self.cells)

    def reach(self, name: str) -> list[Cell]:
        """Return the cells from which an agent can reach the named object."""
        if self.recorded:
            return self.recorded.reach(self.placement.get(name, name))
        if name not in self._reach:
            thing = self.things[name]
            left, right, back, front = (round(side / CELL_METRES) for side in thing.box)
            margin = round(REACH_METRES / CELL_METRES) + 1
            nearby = product(range(left - margin, right + margin + 1), range(back - margin, front + margin + 1))
            floor = filter(self.cells.__contains__, nearby)
            self._reach[name] = [cell for cell in floor if thing.metres_from(cell) <= REACH_METRES]
        return self._reach[name]

    def distances(self, name: str) -> Mapping[Cell, int]:
        """Return the number of moves from each cell until the object is in reach, ignoring other agents."""
        if self.recorded:
            return self.recorded.distances(self.placement.get(name, name))
        if name not in self._distances:
            self._distances[name] = distances_from(self.cells, self.reach(name))
        return self._distances[name]

    def arrival(self, name: str, cell: Cell) -> Cell:
        """Return the cell at which a shortest walk from `cell` first has the object in reach."""
        moves = self.distances(name)
        while moves[cell]:
            cell = next(each for each in neighbours(cell) if moves.get(each) == moves[cell] - 1)
        return cell

    def containers(self, name: str) -> list[str]:
        """Return the names of the containers that enclose the object, the outermost first."""
        inside = self.things[name].inside
        return [*self.containers(inside), inside] if inside else []

    def scatter(self, agents: int, random: Random) -> tuple[Cell, ...]:
        """Draw a random starting cell for each agent, such that no two agents touch."""
        taken: list[Cell] = []
        for cell in random.sample(sorted(self.cells), len(self.cells)):
            if not any(touch(cell, other) for other in taken):
                taken.append(cell)
            if len(taken) == agents:
                return tuple(taken)
        raise ValueError(f"{agents} agents do not fit into {self.scene}.")


def metres(cell: Cell) -> tuple[float, float]:
    """Convert a cell to its x and z coordinates in metres."""
    return cell[0] * CELL_METRES, cell[1] * CELL_METRES


def touch(one: Cell, other: Cell) -> bool:
    """Return whether agents on these cells would overlap. They are 0.4 m wide, so even diagonal neighbours do."""
    return abs(one[0] - other[0]) < 2 and abs(one[1] - other[1]) < 2


def neighbours(cell: Cell) -> list[Cell]:
    """Return the four adjacent cells, in the order of `DIRECTIONS`."""
    return [(cell[0] + x, cell[1] + z) for x, z in DIRECTIONS]


def distances_from(cells: Collection[Cell], sources: Iterable[Cell]) -> dict[Cell, int]:
    """Return the number of moves from the nearest source to each cell that can be reached from one."""
    moves = {source: 0 for source in sources if source in cells}
    frontier = deque(moves)
    while frontier:
        cell = frontier.popleft()
        for neighbour in neighbours(cell):
            if neighbour in cells and neighbour not in moves:
                moves[neighbour] = moves[cell] + 1
                frontier.append(neighbour)
    return moves


def regions(cells: frozenset[Cell]) -> list[frozenset[Cell]]:
    """Split cells into the parts within which one can walk from any cell to any other."""
    parts = []
    while cells:
        parts.append(frozenset(distances_from(cells, [min(cells)])))
        cells -= parts[-1]
    return parts
