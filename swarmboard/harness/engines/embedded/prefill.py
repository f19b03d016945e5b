"""Prefill: computing the keys and values of new prompts. Cached prefixes are skipped, and shared ones computed once."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import torch
from transformers.cache_utils import DynamicCache

from swarmboard.harness.engines.embedded.kernels import Past, parts_of
from swarmboard.harness.engines.embedded.prefix_cache import PrefixCache
from swarmboard.harness.engines.embedded.sampling import Generation

CPU_PASS_OVERHEAD, GPU_PASS_OVERHEAD = 20, 1000
"""The fixed cost of a forward pass on a CPU and on a GPU, in tokens."""
MOST_TOKENS_PER_PASS = 4096
"""The most tokens in one forward pass, which bounds the memory for activations."""
WORTH_SHARING = 8
"""A prompt waits for another's prefill if the two begin with this many uncached tokens in common."""

Tokens = tuple[int, ...]
T = TypeVar("T")


def by_length(rows: Iterable[T], length: Callable[[T], int], overhead: float, most: float = math.inf) -> list[list[T]]:
    """Split rows into groups of similar length at the least total cost, and return the shortest group first.

    Args:
        rows: The rows to group.
        length: A function that gives a row's length in tokens.
        overhead: The fixed cost of a group, in tokens. A group also costs the tokens of its padded rows.
        most: The most tokens in a group, unless it has only one row.
    """
    ordered = sorted(rows, key=length)
    best = [(0.0, 0)]  # best[n] is the least cost of the first n rows, and the start of their last group
    for end, width in enumerate(map(length, ordered), 1):
        starts = (start for start in range(end) if (end - start) * width <= max(most, width))
        best.append(min((best[start][0] + overhead + (end - start) * width, start) for start in starts))
    groups: list[list[T]] = []
    end = len(ordered)
    while end:
        groups.insert(0, ordered[best[end][1] : end])
        end = best[end][1]
    return groups


class Prefiller:
    """Computes the keys and values of prompts, with a prefix cache that holds up to `cached_tokens` tokens."""

    def __init__(self, model: Any, cached_tokens: int) -> None:
        self._model, self._device = model.base_model, model.device
        self._overhead = CPU_PASS_OVERHEAD if self._device.type == "cpu" else GPU_PASS_OVERHEAD
        with torch.inference_mode():  # one token is enough to learn each layer's shapes and device
            probe = self._model(**left_padded([[0]], 0, self._device), use_cache=True)
            self.prefix_cache = PrefixCache(parts_of(probe.cache), cached_tokens)

    def prefill(self, rows: Iterable[Generation]) -> None:
        """Set the `past` of the rows that have none yet. Each prompt's last token is left for `generate`."""
        unread: dict[Tokens, list[Generation]] = {}
        for row in rows:
            if row.past is None:
                unread.setdefault(tuple(row.prompt[:-1]), []).append(row)
        while unread := {prompt: samples for prompt, samples in unread.items() if any(row.running for row in samples)}:
            leaders = {prompt[: self.prefix_cache.known(prompt) + WORTH_SHARING]: prompt for prompt in unread}
            for prompts in by_length(leaders.values(), self._uncached, self._overhead, MOST_TOKENS_PER_PASS):
                parts = self._forward(prompts)
                self.prefix_cache.keep(prompts, parts)
                for index, prompt in enumerate(prompts):
                    for row in unread.pop(prompt):
                        row.past = Past(parts, index)

    def _uncached(self, prompt: Tokens) -> int:
        return len(prompt) - self.prefix_cache.known(prompt)

    def _forward(self, prompts: Sequence[Tokens]) -> list[torch.Tensor]:
        """Run these prompts through the model in one pass, and return their keys and values."""
        # Every row computes the same number of tokens. Recomputing costs no more than padding, and leaves no gap.
        count = max(map(self._uncached, prompts))
        known = self.prefix_cache.parts([prompt[: max(len(prompt) - count, 0)] for prompt in prompts])
        if not count:
            return known
        cache = DynamicCache(zip(known[::2], known[1::2], strict=True))
        del known
        inputs = left_padded(prompts, 0, self._device)
        self._model(
            input_ids=inputs["input_ids"][:, -count:],
            attention_mask=inputs["attention_mask"],
            position_ids=(inputs["attention_mask"].cumsum(1) - 1).clamp(min=0)[:, -count:],
            cache=cache,
            use_cache=True,
        )
        return parts_of(cache)


def left_padded(rows: Sequence[Sequence[int]], padding: int, device: torch.device) -> dict[str, torch.Tensor]:
    """Return the input ids and attention mask for rows of tokens, padded on the left to one length."""
    width = max(map(len, rows))
    tokens = torch.tensor([[padding] * (width - len(row)) + list(row) for row in rows], device=device)
    starts = torch.tensor([[width - len(row)] for row in rows], device=device)
    return {"input_ids": tokens, "attention_mask": (torch.arange(width, device=device) >= starts).long()}
