"""Reading new prompts: only what the store of prefixes lacks, and what several of them share only once."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicCache

from swarmboard.harness.models.grouping import by_length
from swarmboard.harness.models.kernels import Past, parts_of
from swarmboard.harness.models.prefixes import Prefixes
from swarmboard.harness.models.rows import Row

CPU_PASS_OVERHEAD, GPU_PASS_OVERHEAD = 20, 1000
"""What a pass costs however little it reads, in tokens."""
MOST_TOKENS_PER_PASS = 4096  # bounds the activations
WORTH_SHARING = 8
"""A prompt waits for another to be read if they begin with this many unread tokens in common."""

Tokens = tuple[int, ...]


class Reader:
    def __init__(self, model: Any, stored_tokens: int) -> None:
        self._model, self._device = model.base_model, model.device
        self._overhead = CPU_PASS_OVERHEAD if self._device.type == "cpu" else GPU_PASS_OVERHEAD
        with torch.inference_mode():  # a token shows each layer's shapes and device
            probe = self._model(**left_padded([[0]], 0, self._device), use_cache=True)
            self.store = Prefixes(parts_of(probe.cache), stored_tokens)

    def read(self, rows: Iterable[Row]) -> None:
        """Gives new rows their `past`. A prompt's last token is left to `generate`."""
        unread: dict[Tokens, list[Row]] = {}
        for row in rows:
            if row.past is None:
                unread.setdefault(tuple(row.prompt[:-1]), []).append(row)
        while unread := {prompt: samples for prompt, samples in unread.items() if any(row.running for row in samples)}:
            leaders = {prompt[: self.store.known(prompt) + WORTH_SHARING]: prompt for prompt in unread}
            for prompts in by_length(leaders.values(), self._lacking, self._overhead, MOST_TOKENS_PER_PASS):
                parts = self._pass(prompts)
                self.store.keep(prompts, parts)
                for index, prompt in enumerate(prompts):
                    for row in unread.pop(prompt):
                        row.past = Past(parts, index)

    def _lacking(self, prompt: Tokens) -> int:
        return len(prompt) - self.store.known(prompt)

    def _pass(self, prompts: Sequence[Tokens]) -> list[torch.Tensor]:
        # All read as many tokens. To read some again costs what padding would, and leaves no gap in the cache.
        count = max(map(self._lacking, prompts))
        known = self.store.parts([prompt[: max(len(prompt) - count, 0)] for prompt in prompts])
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
    width = max(map(len, rows))
    tokens = torch.tensor([[padding] * (width - len(row)) + list(row) for row in rows], device=device)
    starts = torch.tensor([[width - len(row)] for row in rows], device=device)
    return {"input_ids": tokens, "attention_mask": (torch.arange(width, device=device) >= starts).long()}
