"""A vote among different models, each of which answers once. It is the baseline for a swarm that chooses its voters."""

from collections.abc import Sequence

from pydantic import NonNegativeInt

import swarmboard as sb


@sb.system(name="panel-vote", version=1, effort=lambda *_: sb.Effort(calls=(1, 1), greedy=True))
async def panel_vote(
    problem: sb.Problem, model: sb.Model, panel: Sequence[sb.Model] = (), only: NonNegativeInt | None = None
) -> str:
    """The backbone and further models each reason once, and vote on the answer.

    Args:
        panel: The further models.
        only: The number of the one model to ask, where 0 is the backbone. By default all vote.
    """
    voters = [model, *panel]
    if only is not None and only >= len(voters):
        raise sb.BadInput(f"only={only} names no model. Add one with --model panel{only}=NAME.")
    prompt = problem.solve_prompt(problem.start(), "reasoned")
    asked = voters if only is None else [voters[only]]
    return sb.vote(problem, await model.gather(*(voter.ask(prompt) for voter in asked)))
