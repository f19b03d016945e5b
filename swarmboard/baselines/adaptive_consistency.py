"""Adaptive consistency (Aggarwal et al., 2023): self-consistency that stops sampling once the vote is settled."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from math import comb
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat

import swarmboard as sb
from swarmboard.thoughts import vote_until_settled


@dataclass(frozen=True)
class Sampling:
    """The options of adaptive consistency."""

    confidence: Annotated[float, Field(gt=0.5, lt=1)] = 0.95
    """Sampling stops once the leading answer is this likely to be truly ahead of the runner-up."""
    max_samples: Annotated[int, Field(gt=0, le=1000)] = 40
    """Most chains of thought to sample for one item."""
    temperature: NonNegativeFloat = 0.7
    """Sampling temperature of the chains of thought."""


def chance_of_lead(first: int, second: int) -> float:
    """Return the probability that an answer with `first` votes is truly likelier than one with `second` votes.

    This is the paper's Beta stopping criterion, P(Beta(first + 1, second + 1) > 1/2).
    """
    flips = first + second + 1
    return sum(comb(flips, heads) for heads in range(first + 1)) / (1 << flips)


def still_needed(votes: Counter[Hashable], confidence: float, left: int) -> int:
    """Return the fewest further samples that could settle the vote, but at most `left`.

    Drawing that many together stops exactly where drawing one at a time would.
    """
    first, second, *_ = sorted([*votes.values(), 0, 0], reverse=True)
    return next((more for more in range(left) if chance_of_lead(first + more, second) >= confidence), left)


def effort(problem: sb.Problem, options: Mapping[str, Any], fold: sb.Fold) -> sb.Effort:
    """Estimate the model calls for one item. Only the cost estimate before a run uses this."""
    fewest = still_needed(Counter(), options["confidence"], options["max_samples"])
    return sb.Effort(calls=(fewest, options["max_samples"]))


@sb.system(name="adaptive-consistency", version=1, effort=effort)
async def adaptive_consistency(problem: sb.Problem, model: sb.Model, sampling: Sampling = Sampling()) -> str:
    """Chains of thought are sampled until the leading answer is settled, up to a cap."""

    def needed(votes: Counter[Hashable], drawn: int) -> int:
        return still_needed(votes, sampling.confidence, sampling.max_samples - drawn)

    return await vote_until_settled(problem, model, needed, sampling.temperature)
