"""Graph of Thoughts (Besta et al., 2024): generate whole solutions, merge the best, and refine the result.

The graph of operations is that of the paper's document merging, its one example that scores thoughts without a label.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from pydantic import NonNegativeFloat, PositiveInt

import swarmboard as sb
from swarmboard.thoughts import feedback, try_sample

RATE = 'Do not solve it yourself. How likely is this attempt to be right? Reply "Score:" and a number from 0 to 10.'
MERGE = "Combine these attempts into one solution: keep what they get right, and mend what they get wrong."
REFINE = "Look for mistakes in this attempt, and write a better solution."
MARKUP = re.compile(
    r"\\(?:boxed|text\w*|mathbf)|\\[()\[\]]|[*_`#$\"{}|\[\]~]"
    r"|\((?:out of |0 ?(?:-|to|\u2013) ?)10\)|out of 10(?=:)|\b0 to 10\b"
)
NUMBER = r"(\d+(?:\.\d+)?)(?: ?(?:/|out of) ?(100?)\b)?"
RATINGS = (
    re.compile(rf"(?:^[^\w\n]*+|overall |final )(?:score|rating)\s*+(?:[:=>\uff1a]|- )\s*+{NUMBER}", re.I | re.M),
    re.compile(rf"(?:score|rating|answer is)\s*+[:=]?\s*+{NUMBER}", re.IGNORECASE),
    re.compile(rf"\A\s*+{NUMBER}(?:\.? *(?:\n|$)| [-\u2013\u2014] [a-z])", re.IGNORECASE),
    re.compile(rf"(?:(?:score|rating)(?: is| of)?|(?:rate|give) (?:it|this)(?: attempt)?(?: an?)?)\s++{NUMBER}", re.I),
    re.compile(r"(?<![\d.])(?<![-+/] )(\d+(?:\.\d+)?) ?(?:/|out of) ?(10)\b(?! [a-z]{4}| [-+=])", re.IGNORECASE),
    re.compile(rf"\n *+{NUMBER}\.?\s*+\Z"),
)
"""The ways to give a rating, the plainest first: after "Score:", as the opening, in words, out of ten, or last."""


@dataclass(frozen=True)
class Thought:
    """A whole solution, with the score by which it is compared with others."""

    reply: str
    """The model's reply."""
    shown: str
    """The solution as later prompts quote it."""
    score: tuple[bool, float, float]
    """Whether it holds an answer, its score from `problem.check`, and the model's mean rating, compared in order."""


def effort(problem: sb.Problem, options: Mapping[str, Any], fold: sb.Fold) -> sb.Effort:
    """Estimate the model calls for one item. Only the cost estimate before a run uses this."""
    calls = (options["drafts"] + options["merges"] + options["refinements"]) * (1 + options["ratings"])
    return sb.Effort(calls=(calls, calls), reply_tokens=(15, 150), quoted=1)


@sb.system(name="got", version=2, effort=effort)
async def got(
    problem: sb.Problem,
    model: sb.Model,
    drafts: PositiveInt = 5,
    parents: PositiveInt = 3,
    merges: PositiveInt = 5,
    refinements: PositiveInt = 10,
    ratings: PositiveInt = 3,
    temperature: NonNegativeFloat = 1.0,
) -> str:
    """Whole solutions are generated, merged and refined, and the model's ratings say which go on.

    Args:
        drafts: Number of solutions generated from scratch.
        parents: Number of the best drafts that are merged.
        merges: Number of merged solutions sampled from those drafts.
        refinements: Number of refinements sampled from the best solution so far.
        ratings: Number of times that the model rates each solution.
        temperature: Sampling temperature of the solutions and of the ratings.
    """

    async def think(prompt: str) -> Thought:
        """Sample one solution and score it."""
        reply = await model.ask(prompt, temperature=temperature)
        state = problem.parse(reply)
        shown = problem.show(state) or reply
        replies = await try_sample(model.agent("rate"), sb.paragraphs(problem.brief, shown, RATE), ratings, temperature)
        rating = fmean([each for each in map(read_rating, replies) if each is not None] or [0])
        return Thought(reply, shown, (state.reply is not None, (await problem.check(state)).score, rating))

    async def generate(name: str, count: int, *context: str) -> list[Thought]:
        prompt = problem.solve_prompt(problem.start(), "reasoned", sb.paragraphs(*context))
        return await model.gather(*(think(prompt) for _ in range(count)), names=(f"{name} {n}" for n in range(count)))

    thoughts = await generate("draft", drafts)
    kept = keep_best(thoughts, parents)
    best = kept[0]
    with suppress(sb.Overflow):  # if the parents do not fit into one prompt, go on with the best draft
        numbered = (f"[{number}] {parent.shown}" for number, parent in enumerate(kept, 1))
        thoughts += (merged := await generate("merge", merges, *numbered, MERGE))
        [best] = keep_best([best, *merged], 1)
    with suppress(sb.Overflow):
        findings = await feedback(problem, problem.parse(best.reply))
        thoughts += (refined := await generate("refine", refinements, best.shown, findings, REFINE))
        [best] = keep_best([best, *refined], 1)
    return sb.Chosen(best.reply, (thought.reply for thought in thoughts))


def keep_best(thoughts: Sequence[Thought], count: int) -> list[Thought]:
    """Return the `count` best thoughts. The earlier wins a tie, so a new thought has to be better to replace one."""
    return sorted(thoughts, key=lambda thought: thought.score, reverse=True)[:count]


def read_rating(reply: str) -> float | None:
    """Read a rating from 0 to 10 from a reply, or return None if it has none. Of equally plain ones, take the last."""
    text = MARKUP.sub("", re.sub(r"\\d?frac\{(\d+)\}\{10\}", r"\1/10", reply).replace("%", "/100"))
    ratings = (float(number) * 10 / int(scale or 10) for way in RATINGS for number, scale in way.findall(text)[::-1])
    return next((rating for rating in ratings if rating <= 10), None)
