"""Chain of thought (Wei et al., 2022), zero-shot: one greedy call that reasons before it answers."""

from swarmboard.harness.contracts import Effort, Problem, System
from swarmboard.harness.models.handle import Model


async def solve(problem: Problem, model: Model) -> str:
    """One call that reasons first and answers last."""
    return await model.ask(problem.solve_prompt(problem.start(), "reasoned"))


COT = System("cot", solve, effort=lambda *_: Effort(calls=(1, 1), greedy=True))
