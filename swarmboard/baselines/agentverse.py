"""AgentVerse (Chen et al., 2024): recruit experts, let them draft and review, evaluate, and recruit anew."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from swarmboard.harness.contracts import Chosen, Effort, Fold, Problem, System
from swarmboard.harness.errors import Overflow
from swarmboard.harness.models.handle import Model
from swarmboard.harness.search import State, paragraphs

RECRUIT = """Do not solve it yourself. Describe {count} experts who could solve it together, as a numbered list with \
one line each."""
ROLE = "You are this member of a team: {expert}"
ANY_EXPERT = "an expert in the subject of the problem"
REVIEW = """Review this attempt. If it is right, end with the word AGREE. If not, say briefly what is wrong and end \
with the word DISAGREE."""
REVISE = "Weigh these objections, and write the solution anew."
EVALUATE = """Judge the team's attempt. If it is right, end with the word ACCEPT. If not, advise the next team briefly \
and end with the word REJECT."""
LISTED = re.compile(r"^\W{0,4}(?:expert )?\d{1,2}[.):]\**\s*(\S.*)", re.IGNORECASE | re.MULTILINE)
VERDICT = r"((?i:not|n['\u2019]t) (?:\w+ ){0,2})?\b(AGREE|ACCEPT|DISAGREE|REJECT)(?:E?D)?\b"


async def solve(
    problem: Problem,
    model: Model,
    experts: PositiveInt = 2,
    rounds: PositiveInt = 3,
    revisions: NonNegativeInt = 3,
    temperature: NonNegativeFloat = 0,
    evaluator_temperature: NonNegativeFloat = 0.3,
) -> str:
    """Recruited experts draft and review a solution, until an evaluator accepts it."""
    drafts: list[State] = [problem.start()]

    async def as_expert(name: str, expert: str, prompt: str) -> str:
        return await model.agent(name).ask(prompt, system=ROLE.format(expert=expert), temperature=temperature)

    async def draft(solver: str, context: str) -> str:
        """Returns the attempt as the others see it."""
        reply = await as_expert("solver", solver, problem.solve_prompt(drafts[-1], "reasoned", context))
        if (state := problem.parse(reply)).reply:
            drafts.append(state)
        return problem.show(drafts[-1]) or f"The attempt:\n{reply}"

    async def play_round(advice: str) -> str:
        """Returns the evaluation."""
        prompt = paragraphs(problem.brief, advice, RECRUIT.format(count=experts))
        solver, *reviewers = read_experts(await model.agent("recruiter").ask(prompt, temperature=temperature), experts)

        attempt, discussion = await draft(solver, advice), [advice]
        for _ in range(revisions):
            prompt = paragraphs(problem.brief, *discussion, attempt, REVIEW)
            reviews = await model.gather(*(as_expert("reviewer", reviewer, prompt) for reviewer in reviewers))
            objections = [f"A reviewer objected: {review.strip()}" for review in reviews if not approves(review)]
            if not objections:
                break
            discussion += objections
            attempt = await draft(solver, paragraphs(*discussion, REVISE))

        prompt = paragraphs(problem.brief, attempt, (await problem.check(drafts[-1])).feedback, EVALUATE)
        return await model.agent("evaluator").ask(prompt, temperature=evaluator_temperature)

    advice = ""
    with suppress(Overflow):  # a discussion grown too long must not cost the draft
        for _ in range(rounds):
            if approves(evaluation := await play_round(advice)):
                break
            advice = f"The evaluator's advice on the last attempt: {evaluation.strip()}"
    return Chosen(drafts[-1].reply or "", (state.reply for state in drafts if state.reply))


def read_experts(reply: str, count: int) -> list[str]:
    listed = LISTED.findall(reply) or [line.strip("-* ") for line in reply.splitlines() if re.match(r"\s*[-*] ", line)]
    return [*listed, *[ANY_EXPERT] * count][:count]


def approves(reply: str) -> bool:
    """By the last verdict in capitals, else the last in any words. A reply that gives none is no approval."""
    reply = re.sub(
        r"attempt is (?:correct|right)\b", "agree", re.sub(r"attempt is (?:incorrect|wrong)", "reject", reply)
    )
    negation, verdict = (re.findall(VERDICT, reply) or re.findall(VERDICT, reply, re.IGNORECASE) or [("", "")])[-1]
    return not negation and verdict.lower() in ("agree", "accept")


def effort(_: Problem, options: Mapping[str, Any], __: Fold) -> Effort:
    experts, revisions = options["experts"], options["revisions"]
    fewest = 3 + (experts - 1) * bool(revisions)
    return Effort(calls=(fewest, options["rounds"] * (3 + revisions * experts)), reply_tokens=(30, 250), quoted=1.5)


# A round that gets the same advice as the last asks the same again.
AGENTVERSE = System("agentverse", solve, effort=effort, repeats=True)
