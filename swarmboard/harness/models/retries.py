"""How often a request is tried, and how long it waits in between."""

import random

ATTEMPTS = 15
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 8.0


def pause(doublings: float = 0) -> float:
    return min(FIRST_PAUSE * 2.0 ** min(doublings, ATTEMPTS), LONGEST_PAUSE) * random.uniform(0.5, 1)
