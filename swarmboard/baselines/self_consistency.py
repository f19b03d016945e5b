"""Self-consistency (Wang et al., 2023): sample several chains of thought, and vote on their answers."""

import asyncio

from pydantic import NonNegativeFloat, PositiveInt

from swarmboard.harness.contracts import Effort, Problem, System
from swarmboard.harness.models.handle import Model
from swarmboard.thoughts import vote


async def solve(problem: Problem, model: Model, samples: PositiveInt = 5, temperature: NonNegativeFloat = 0.7) -> str:
    """Several sampled chains of thought vote on the answer."""
    chains = await model.sample(problem.solve_prompt(problem.start(), "reasoned"), samples, temperature=temperature)
    return vote(problem, chains, await asyncio.gather(*map(problem.behaviour, chains)))


SELF_CONSISTENCY = System(
    "self-consistency", solve, effort=lambda _, options, __: Effort(calls=(options["samples"], options["samples"]))
)
