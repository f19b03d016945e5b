"""The thor back end, in which AI2-THOR's Unity build carries out or refuses each action that our rules allow.

It has been tested against recorded events and a synthetic controller, but never against Unity itself.
"""

import asyncio
import atexit
import os
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from importlib import import_module
from typing import Any
from weakref import WeakKeyDictionary

from swarmboard.embodied import rules
from swarmboard.embodied.chores import Chore
from swarmboard.embodied.episodes import Episode
from swarmboard.embodied.rooms import CELL_METRES, SIGHT_METRES, Room, metres
from swarmboard.embodied.state import ACTIONS, BUMP, COLLISION, OK, REFUSED, TOGGLE, WAIT
from swarmboard.harness.errors import BadInput, Failure, Incomplete, recording_failures

MOST_AGENTS = 6
EXECUTABLE_VARIABLE = "SWARMBOARD_THOR_EXECUTABLE"
COMMANDS = {
    "ahead": "MoveAhead", "back": "MoveBack", "left": "MoveLeft", "right": "MoveRight", "pick": "PickupObject",
    "put": "PutObject", "open": "OpenObject", "close": "CloseObject", "toggle": "ToggleObjectOn",
    "slice": "SliceObject",
}  # fmt: skip
Metadata = Mapping[str, Any]


def open_controller() -> Any:
    """Start a headless AI2-THOR controller.

    This downloads the Unity build on first use, unless the variable SWARMBOARD_THOR_EXECUTABLE names a local one.
    """
    executable = os.environ.get(EXECUTABLE_VARIABLE) or None
    # Given a GPU's number, as under Slurm, ai2thor demands `vulkaninfo`, although a headless build draws nothing.
    visible = os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    try:
        controller = import_module("ai2thor.controller").Controller(headless=True, local_executable_path=executable)
    finally:
        if visible is not None:
            os.environ["CUDA_VISIBLE_DEVICES"] = visible
    atexit.register(controller.stop)
    return controller


def cannot_do(chore: Chore) -> list[str]:
    """Name the chore's mechanisms that Unity lacks. The others only restrict actions, which our rules do for it."""
    used = {"joint lifts": chore.heavy, "slipping picks": chore.mishaps.slips, "moved objects": chore.mishaps.moves}
    return [mechanism for mechanism, uses in used.items() if uses]


class Unity:
    """A connection to one AI2-THOR controller, which starts on first use and plays one episode at a time."""

    def __init__(self, opener: Callable[[], Any]) -> None:
        self._open, self._controller = opener, None
        self._turns: WeakKeyDictionary[object, asyncio.Lock] = WeakKeyDictionary()
        self.log: dict[tuple[str, str], dict[tuple[int, int], int]] = {}
        """The `Episode.vetoes` of each episode that was played, by item and reply. The grader replays them."""

    @asynccontextmanager
    async def lent(self, item: str, episode: Episode) -> AsyncIterator[Episode]:
        """Wait until the controller is free, set it up for the episode, and log its refusals at the end."""
        async with self._turns.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            await asyncio.to_thread(self._reset, episode)
            yield episode
            self.log[item, episode.reply] = episode.vetoes

    def perform(self, episode: Episode, agent: int, action: int) -> int:
        """Send one agent's action to Unity, and return the outcome. This is the `Body` of an episode on Unity.

        Agents always face yaw 0, so moves go along the axes. Verbs are forced, because our rules have already checked
        them.
        """
        command = COMMANDS[ACTIONS[action]]
        if action < WAIT:
            return outcome(self.send(command, agentId=agent, moveMagnitude=CELL_METRES), BUMP)
        target = rules.target_of(episode.world, agent)
        thing = list(episode.chore.room.things.values())[target]
        if action == TOGGLE and episode.world.is_on[target]:
            command = "ToggleObjectOff"
        return outcome(self.send(command, agentId=agent, objectId=thing.id, forceAction=True), REFUSED)

    def send(self, action: str, **arguments: Any) -> Metadata:
        """Send a command to the controller, and return the metadata of the resulting event."""
        with self._running() as controller:
            metadata: Metadata = controller.step(action=action, **arguments).metadata
            return metadata

    def _reset(self, episode: Episode) -> None:
        """Load the episode's scene, check that the build has its agents and objects, and place them."""
        settings = {"agentCount": episode.agents, "gridSize": CELL_METRES, "visibilityDistance": SIGHT_METRES}
        with self._running() as controller:
            event = controller.reset(scene=episode.chore.room.scene, **settings)
        if len(events := getattr(event, "events", [event])) != episode.agents:
            raise BadInput(
                f"This AI2-THOR build made {len(events)} agent(s), but the task needs {episode.agents}. "
                "Use a build that supports a team of this size, or --set backend=grid."
            )
        present = {each["objectId"] for each in event.metadata["objects"]}
        if missing := [thing.id for thing in episode.chore.room.things.values() if thing.id not in present]:
            raise BadInput(
                f"This AI2-THOR build has no object {missing[0]}. Use version 5.0.0, for which the tasks were made."
            )
        self._place_objects(episode.chore.room)
        for agent, (x, z) in enumerate(map(metres, episode.cells)):
            position = {"x": x, "y": events[agent].metadata["agent"]["position"]["y"], "z": z}
            # The teleport is forced, because an agent that has not been placed yet may be standing there.
            pose = {"position": position, "rotation": {"x": 0, "y": 0, "z": 0}, "horizon": 0, "forceAction": True}
            if not (placed := self.send("Teleport", agentId=agent, **pose))["lastActionSuccess"]:
                raise BadInput(f"AI2-THOR cannot place an agent at x {x}, z {z}: {placed['errorMessage']}")

    def _place_objects(self, room: Room) -> None:
        """Let the first agent take each placed object to its receptacle by force, leaving all doors as they were."""
        for name, home in room.placement.items():
            around = dict.fromkeys([*room.unplaced.containers(name), *room.containers(name)])
            doors = [each for each in around if room.things[each].opens and not room.things[each].is_open]
            steps = [*(("open", door) for door in doors), ("pick", name), ("put", home)]
            for verb, target in [*steps, *(("close", door) for door in reversed(doors))]:
                done = self.send(COMMANDS[verb], agentId=0, objectId=room.things[target].id, forceAction=True)
                if not done["lastActionSuccess"]:
                    raise BadInput(f"AI2-THOR cannot start {name} in or on {home}: {done['errorMessage']}")

    @contextmanager
    def _running(self) -> Iterator[Any]:
        """Yield the controller, starting it if necessary.

        A crash or timeout raises `Incomplete`, because it is not the team's failure and must not become a score.
        """
        with recording_failures():
            try:
                self._controller = self._controller or self._open()
                yield self._controller
            except Failure:
                raise
            except Exception as error:
                raise Incomplete(f"AI2-THOR failed: {type(error).__name__}: {error}") from error


def outcome(metadata: Metadata, otherwise: int) -> int:
    """Translate an event's metadata to `OK`, to `COLLISION` if another agent was in the way, or else to `otherwise`."""
    if metadata["lastActionSuccess"]:
        return OK
    message = metadata["errorMessage"]
    return COLLISION if message.startswith("Agent ") and " is blocking Agent " in message else otherwise
