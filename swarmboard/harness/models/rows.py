"""One request inside the embedded engine, and how its next token is chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import torch
import transformers

from swarmboard.harness.models.kernels import Past
from swarmboard.harness.models.requests import Completion, Request
from swarmboard.harness.models.shapes import Shape


@dataclass(eq=False)
class Row:
    request: Request
    prompt: list[int]
    limit: int
    random: torch.Generator
    """The row's own, which makes it independent of the rest of the batch."""
    filters: list[Any]
    shape: Shape | None = None
    output: list[int] = field(default_factory=list)
    past: Past | None = None
    """For all tokens but the last."""
    finish: Literal["stop", "length"] | None = None
    abandoned: bool = False
    seconds: float = 0.0
    completion: Completion | None = None

    def abandon(self) -> None:
        """Nobody waits for the reply any more. Any thread may say so."""
        self.abandoned = True

    @property
    def running(self) -> bool:
        return not (self.finish or self.abandoned)

    @property
    def length(self) -> int:
        return len(self.prompt) + len(self.output)

    @property
    def full_length(self) -> int:
        return len(self.prompt) + self.limit


def filters_for(fields: Mapping[str, Any]) -> list[Any]:
    top_k = [transformers.TopKLogitsWarper(fields["top_k"])] if fields.get("top_k", 0) > 0 else []
    return top_k + ([transformers.TopPLogitsWarper(fields["top_p"])] if "top_p" in fields else [])


def choose(rows: Sequence[Row], logits: torch.Tensor) -> torch.Tensor:
    """Each row's next token, left on the device. It overwrites the logits."""
    for index, row in enumerate(rows):
        if row.running and row.shape:
            logits[index] = row.shape.mask(logits[index])
        if row.running and row.request.temperature:
            scores = logits[index, None] / row.request.temperature
            for keep_likeliest in row.filters:
                scores = keep_likeliest(None, scores)
            # The best score under Gumbel noise is a draw from the softmax, and one that rounding hardly ever changes.
            noise = torch.empty_like(scores).exponential_(generator=row.random)
            logits[index, None] = scores - noise.clamp_(min=1e-30).log_()
    return logits.argmax(-1)
