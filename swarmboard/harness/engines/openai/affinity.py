"""Guessing how much of a prompt a server still has in its prefix cache, from the prompts that it was sent."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import accumulate, takewhile

BLOCK_CHARACTERS = 128
"""Prompts are compared in blocks of this length."""
MOST_BLOCKS = 16_000
"""The blocks that are remembered for one server: about half a million tokens, as many as a large GPU caches."""


def blocks_of(prompt: str) -> list[int]:
    """Name each block of a prompt by a hash of all the text up to its end."""
    pieces = (prompt[start : start + BLOCK_CHARACTERS] for start in range(0, len(prompt), BLOCK_CHARACTERS))
    return list(accumulate(map(hash, pieces), lambda before, piece: hash((before, piece))))


class RecentPrompts:
    """The blocks of the latest prompts that one server was sent."""

    def __init__(self) -> None:
        self._blocks = OrderedDict[int, None]()

    def shared_with(self, blocks: Sequence[int]) -> int:
        """Count the blocks with which both this prompt and one of the recent ones begin."""
        return len(list(takewhile(self._blocks.__contains__, blocks)))

    def add(self, blocks: Sequence[int]) -> None:
        for block in reversed(blocks):  # the end of a prompt is forgotten before its start
            self._blocks[block] = None
            self._blocks.move_to_end(block)
        while len(self._blocks) > MOST_BLOCKS:
            self._blocks.popitem(last=False)
