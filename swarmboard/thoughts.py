"""What every search does with states, on any task: propose successors, value them, and pick one."""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from swarmboard.harness.contracts import Problem
from swarmboard.harness.models.handle import Model
from swarmboard.harness.search import State

WORTH = {"sure": 20.0, "likely": 1.0, "impossible": 0.001}
NEUTRAL = WORTH["likely"]
ALONE = re.compile(r"(?:^|[.:!?\n])[\s*]{0,9}(sure|likely|impossible)[ *]{0,9}(?:[.\n]|!?$)")
NAMED = re.compile(r"\b(not |un)?(sure|likely|impossible)\b")
# The choices echoed, and "sure" as a figure of speech
NO_VERDICT = re.compile(r"sure(?:, |/)likely(?:,? or |, |/)impossible|\b(?:make|makes|made|making|be) sure|^sure[,!] ")


async def propose(problem: Problem, model: Model, state: State, count: int, hint: str = "") -> list[State]:
    """Up to `count` distinct successors, best first: from one greedy list of steps, or else one from each sample."""
    prompt = problem.propose_prompt(state, hint)
    replies = [await model.ask(prompt)] if problem.lists_steps else await model.sample(prompt, count)
    return list(dict.fromkeys(child for reply in replies for child in problem.apply(state, reply)))[:count]


async def judge(problem: Problem, model: Model, state: State) -> dict[str, str]:
    """The model's verdict on each subject of the state's value prompts."""
    prompts = problem.value_prompts(state)
    replies = await model.gather(*map(model.ask, prompts.values()), names=prompts)
    return dict(zip(prompts, map(read_verdict, replies), strict=True))


def read_verdict(reply: str) -> str:
    """The last that is a sentence by itself, else the last named. With none, or one negated, the neutral "likely"."""
    text = NO_VERDICT.sub("", reply.strip().lower()).replace("not possible", "impossible")
    if alone := ALONE.findall(text):
        return str(alone[-1])
    negation, verdict = (NAMED.findall(text) or [("", "likely")])[-1]
    return "likely" if negation else str(verdict)


def value_of(verdicts: dict[str, str]) -> float:
    return fmean(WORTH[verdict] for verdict in verdicts.values()) if verdicts else NEUTRAL


async def pick(problem: Problem, candidates: Sequence[tuple[State, float]]) -> str:
    """The reply of the best (state, value): by having an answer, `check`, frequency, value, and then arrival."""
    answered = [(state, value) for state, value in candidates if problem.finish(state) is not None]
    checks = await asyncio.gather(*(problem.check(state) for state, _ in answered))
    keys = [problem.key(state) for state, _ in answered]
    votes = Counter(keys)
    best = max(range(len(answered)), key=lambda i: (checks[i].score, votes[keys[i]], answered[i][1]), default=None)
    return "" if best is None else problem.finish(answered[best][0]) or ""
