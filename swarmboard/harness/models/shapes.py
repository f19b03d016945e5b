"""Keeping the embedded engine's output within a JSON schema, by llguidance's token masks."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import llguidance
import llguidance.hf
import torch

from swarmboard.harness.errors import BadInput

# Left free to write blanks, small models write nothing else.
ONE_LINE: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Shape:
    """Where one reply stands in its schema."""

    def __init__(self, matcher: llguidance.LLMatcher) -> None:
        self._matcher = matcher

    def mask(self, logits: torch.Tensor) -> torch.Tensor:
        allowed = torch.frombuffer(bytearray(self._matcher.compute_logit_bias()), dtype=torch.uint8)
        return logits.masked_fill(allowed[: len(logits)].to(logits.device) == 0, -torch.inf)

    def take(self, token: int) -> None:
        self._matcher.consume_token(token)


class Shapes:
    def __init__(self, tokenizer: Any, vocabulary_size: int, end: int) -> None:
        self._arguments = tokenizer, max(vocabulary_size, len(tokenizer)), end

    @cached_property
    def _vocabulary(self) -> llguidance.LLTokenizer:
        return llguidance.hf.from_tokenizer(*self._arguments)

    def of(self, schema: Mapping[str, Any]) -> Shape:
        grammar = llguidance.LLMatcher.grammar_from_json_schema(dict(schema), defaults=ONE_LINE)
        matcher = llguidance.LLMatcher(self._vocabulary, grammar, log_level=0)
        if matcher.is_error():
            raise BadInput(f"The embedded engine cannot follow this schema: {matcher.get_error().splitlines()[0]}")
        return Shape(matcher)
