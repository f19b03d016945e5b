"""Adaptive consistency (Aggarwal et al., 2023): self-consistency that stops sampling once the vote is settled."""

import asyncio
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from math import comb
from typing import Annotated

from pydantic import Field, NonNegativeFloat

from swarmboard.harness.contracts import Effort, Problem, System
from swarmboard.harness.models.handle import Model
from swarmboard.thoughts import vote


@dataclass(frozen=True)
class Sampling:
    confidence: Annotated[float, Field(gt=0.5, lt=1)] = 0.95
    max_samples: Annotated[int, Field(gt=0, le=1000)] = 40
    temperature: NonNegativeFloat = 0.7


def chance_of_lead(first: int, second: int) -> float:
    """That the answer with `first` votes is truly likelier than its rival: P(Beta(first + 1, second + 1) > 1/2)."""
    flips = first + second + 1
    return sum(comb(flips, heads) for heads in range(first + 1)) / (1 << flips)


def still_needed(votes: Counter[Hashable], confidence: float, left: int) -> int:
    """The fewest samples that could settle the vote. Drawn together, they stop where one at a time would."""
    first, second, *_ = sorted([*votes.values(), 0, 0], reverse=True)
    return next((more for more in range(left) if chance_of_lead(first + more, second) >= confidence), left)


async def solve(problem: Problem, model: Model, sampling: Sampling = Sampling()) -> str:
    """Chains of thought are sampled until the leading answer is settled, up to a cap."""
    prompt = problem.solve_prompt(problem.start(), "reasoned")
    chains: list[str] = []
    keys: list[Hashable] = []
    votes: Counter[Hashable] = Counter()
    while count := still_needed(votes, sampling.confidence, sampling.max_samples - len(chains)):
        numbers = range(len(chains), len(chains) + count)  # as paths, these make the draws self-consistency's own
        asks = (model.ask(prompt, temperature=sampling.temperature) for _ in numbers)
        chains += (new := await model.gather(*asks, names=map(str, numbers)))
        keys += await asyncio.gather(*map(problem.behaviour, new))
        votes.update(keys[number] for number in numbers if problem.answer(chains[number]) is not None)
    return vote(problem, chains, keys)


ADAPTIVE_CONSISTENCY = System(
    "adaptive-consistency",
    solve,
    effort=lambda _, options, __: Effort(
        calls=(still_needed(Counter(), options["confidence"], options["max_samples"]), options["max_samples"])
    ),
)
