"""Input-output prompting: one greedy call that asks for the answer alone."""

from swarmboard.harness.contracts import Effort, Problem, System
from swarmboard.harness.models.handle import Model


async def solve(problem: Problem, model: Model) -> str:
    """One call that asks for the answer alone."""
    return await model.ask(problem.solve_prompt(problem.start(), "direct"), **problem.limits)


IO = System("io", solve, effort=lambda *_: Effort(calls=(1, 1), reply_tokens=(2, 200), greedy=True))
