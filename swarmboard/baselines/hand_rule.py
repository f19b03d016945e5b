"""A hand-written policy. A learned policy that does not beat it has shown no need for learning."""

import numpy as np

import swarmboard as sb
from swarmboard.embodied import observations as seen
from swarmboard.embodied.grid import Array
from swarmboard.embodied.state import PICK, WAIT

MOVES = np.array([(0, 1), (0, -1), (-1, 0), (1, 0), (0, 0)])
"""What going ahead, back, left and right, and waiting, add to an agent's x and z."""
OF_MOVES = seen.SHORTENS, seen.BLOCKED, seen.CONTESTED
"""Where an observation says, for each move, whether it shortens the path, is blocked, or could become blocked."""
WINDOW = np.argwhere(np.ones((2 * seen.RADIUS + 1,) * 2))[:, ::-1] - seen.RADIUS
"""The x and z of each cell in an agent's window, less the agent's own."""


def with_guesses(row: Array, level: str) -> Array:
    """Fill in what a level of observation hides, as well as that can be guessed from the rest."""
    if level == "hinted":
        return row
    row, in_reach = row.copy(), WINDOW[row[seen.REACH : seen.ROUTES] > 0]
    goals = in_reach if len(in_reach) else 16 * row[None, [seen.TARGET_X, seen.TARGET_Z]]
    straight = np.abs(MOVES[:, None] - goals).sum(axis=-1).min(axis=-1)
    row[seen.SHORTENS : seen.BLOCKED] = straight[:WAIT] < straight[WAIT] - 0.01
    row[seen.CONTESTED : seen.IN_THE_WAY] = 1
    for slot, (offset, *_) in enumerate(seen.neighbours_in(row)):
        row[seen.NEAREST + slot * seen.PER_NEIGHBOUR + 3] = offset > (0, 0)  # the one further right goes first
    if level == "silent":
        row[seen.READY], row[seen.CAN_ACT] = not row[seen.IDLE], row[seen.THERE]
    return row


def rule(row: Array, allowed: Array, tick: int, random: np.random.Generator) -> int:
    """Choose an agent's action from its own observation and the time. It plans no path, and hears nobody."""
    if row[seen.CAN_ACT]:
        return PICK + int(row[seen.VERB : seen.LAST_ACTION].argmax())
    shortens, blocked, contested = (np.append(row[at : at + WAIT], 0) for at in OF_MOVES)
    in_the_way, neighbours = row[seen.IN_THE_WAY : seen.VERB], seen.neighbours_in(row)

    # Follow a shortest path, unless the agent is waiting or a neighbour has the right of way. Then clear the route.
    worth = shortens * row[seen.READY] + 0.5 * random.random(len(MOVES))
    if not row[seen.READY] or any(each.has_right_of_way and each.is_ready for each in neighbours):
        backs_off = MOVES @ neighbours[0].offset <= 0 if neighbours else np.ones(len(MOVES))
        worth += 1.5 * in_the_way[WAIT] * backs_off * MOVES.any(axis=1) - 2 * in_the_way
    move = int(np.where(allowed[: len(MOVES)] & (blocked == 0), worth, -np.inf).argmax())

    # Two agents that could run into each other move on alternate ticks.
    rivals = (each for each in neighbours if np.abs(MOVES[move] - each.offset).max() <= 2)
    return WAIT if contested[move] and any(each.has_right_of_way != tick % 2 for each in rivals) else move


@sb.system(name="hand-rule", version=1, track="embodied", needs_model=False, floor=True)
async def hand_rule(mission: sb.Mission, model: sb.Model) -> str:
    """A floor for learned policies: the oracle's plan, with a short rule on each agent's observation."""
    random = np.random.default_rng(mission.seed)

    def play(episode: sb.Episode) -> None:
        while episode.busy:
            view = episode.view()
            rows = (with_guesses(row, mission.chore.observation) for row in view.observation[0])
            agents = zip(rows, view.allowed[0], strict=True)
            episode.step([rule(row, allowed, episode.tick, random) for row, allowed in agents])

    return await sb.follow(mission, mission.oracle_plan, model, play)
