"""A model of a server's prefix cache, as vLLM keeps one: blocks of 16 tokens, of which the least recently used go."""

from collections import OrderedDict
from itertools import accumulate, takewhile

CHARACTERS_PER_TOKEN, BLOCK_TOKENS = 4, 16


def as_text(messages):
    return "".join(f"<{message['role']}>{message['content']}" for message in messages)


def blocks_of(text):
    """Name each whole block of a text by a hash of all the text up to its end."""
    size = CHARACTERS_PER_TOKEN * BLOCK_TOKENS
    pieces = (text[start : start + size] for start in range(0, len(text) - size + 1, size))
    return list(accumulate(pieces, lambda before, piece: hash((before, piece)), initial=0))[1:]


class PrefixCache:
    def __init__(self, tokens):
        self._room, self._blocks = tokens / BLOCK_TOKENS, OrderedDict()

    def use(self, blocks):
        """Return how many tokens at the start of these blocks were cached, and cache them all."""
        found = sum(BLOCK_TOKENS for _ in takewhile(self._blocks.__contains__, blocks))
        for block in reversed(blocks):  # the end of a text is dropped before its start
            self._blocks[block] = None
            self._blocks.move_to_end(block)
        while len(self._blocks) > self._room:
            self._blocks.popitem(last=False)
        return found
