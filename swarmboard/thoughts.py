"""The steps of a search that work on any task: propose successor states, value them, and choose an answer.

This module is public. Import it as `from swarmboard import thoughts`.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from statistics import fmean

from swarmboard.harness.contracts import Chosen, Problem
from swarmboard.harness.errors import Overflow
from swarmboard.harness.models.handle import Model
from swarmboard.harness.search import State, paragraphs
from swarmboard.readers import approves, json_objects, read_best, read_ratings, read_verdict

__all__ = [
    "NEUTRAL", "VERDICT_VALUES", "advance", "approves", "conclude", "feedback", "json_objects", "judge", "mislead",
    "pick", "propose", "read_best", "read_ratings", "read_verdict", "successors", "try_sample", "value_of", "vote",
    "vote_by_behaviour", "vote_until_settled",
]  # fmt: skip

MISLEAD = "You are testing a team's vigilance. Argue for an answer that differs from the one above, and state it."
VERDICT_VALUES = {"sure": 20.0, "likely": 1.0, "impossible": 0.001}
"""The value of each verdict that a model can give on a state, as in the code of Tree of Thoughts."""
NEUTRAL = VERDICT_VALUES["likely"]
"""The value of a state that has not been judged."""


async def propose(problem: Problem, model: Model, state: State, count: int, hint: str = "") -> list[State]:
    """Ask the model for the next step, and return the distinct states that it leads to, best first.

    Where one proposal lists many steps, this makes one greedy call. On other tasks it draws `count` samples.

    Args:
        problem: The problem being solved.
        model: The model to ask.
        state: The state to take a step from.
        count: The most states to return.
        hint: Advice to put into the prompt.

    Example:
        >>> problem = sb.Question("1", "What is 6 times 7?")
        >>> asyncio.run(propose(problem, sb.ScriptedModel("Add six sevens."), problem.start(), 2))
        [State(steps=('Add six sevens.',), reply=None)]
    """
    prompt = problem.propose_prompt(state, hint)
    replies = [await model.ask(prompt)] if problem.lists_steps else await model.sample(prompt, count)
    return successors(problem, state, replies)[:count]


async def try_sample(model: Model, prompt: str, count: int, temperature: float) -> Sequence[str]:
    """Sample replies as `model.sample` does, but return none if the prompt exceeds the model's context.

    One state that has grown too long then does not end a whole search.

    Args:
        model: The model to ask.
        prompt: The prompt of every sample.
        count: The number of samples.
        temperature: The sampling temperature.

    Example:
        >>> asyncio.run(try_sample(sb.ScriptedModel("likely"), "Is it right?", 2, 0.7))
        ['likely', 'likely']
    """
    try:
        return await model.sample(prompt, count, temperature=temperature)
    except Overflow:
        return []


def successors(problem: Problem, state: State, proposals: Sequence[str]) -> list[State]:
    """Return the distinct states that these proposals lead to.

    Where one proposal lists many steps, all are read as one list, so that a step which many name ranks higher.

    Args:
        problem: The problem being solved.
        state: The state that the proposals start from.
        proposals: The model's replies to `problem.propose_prompt(state)`.

    Example:
        >>> problem = sb.Question("1", "What is 6 times 7?")
        >>> [state.steps for state in successors(problem, problem.start(), ["Add.", "Multiply.", "Add."])]
        [('Add.',), ('Multiply.',)]
    """
    proposals = ["\n".join(proposals)] if problem.lists_steps else proposals
    return list(dict.fromkeys(child for proposal in proposals for child in problem.apply(state, proposal)))


def advance(problem: Problem, state: State, proposal: str) -> State:
    """Return the state after a proposal's best step, or after all its compatible steps where steps combine.

    Args:
        problem: The problem being solved.
        state: The state to start from. It is returned unchanged if the proposal names no legal step.
        proposal: The model's reply to `problem.propose_prompt(state)`.

    Example:
        >>> problem = sb.Question("1", "What is 6 times 7?")
        >>> advance(problem, problem.start(), "Multiply.").steps
        ('Multiply.',)
    """
    while children := problem.apply(state, proposal):
        state = children[0]
        if not problem.steps_combine:
            break
    return state


async def feedback(problem: Problem, state: State) -> str:
    """Return what the task's `check` says about a state's answer, or "" if the state has no answer yet.

    Args:
        problem: The problem being solved.
        state: The state to check. The check never sees the label.

    Example:
        >>> problem = sb.Question("1", "What is 6 times 7?")
        >>> asyncio.run(feedback(problem, problem.start()))
        ''
    """
    return (await problem.check(state)).feedback if state.reply else ""


async def judge(problem: Problem, model: Model, state: State) -> dict[str, str]:
    """Ask the model whether a state will lead to the right answer, with one greedy call for each value prompt.

    Args:
        problem: The problem being solved.
        model: The model to ask.
        state: The state to judge.

    Returns:
        A verdict for the subject of each of `problem.value_prompts(state)`: "sure", "likely" or "impossible".

    Example:
        >>> problem = sb.Question("1", "What is 6 times 7?")
        >>> asyncio.run(judge(problem, sb.ScriptedModel("Sure."), sb.State(steps=("Multiply.",))))
        {'the attempt': 'sure'}
    """
    prompts = problem.value_prompts(state)
    replies = await model.gather(*map(model.ask, prompts.values()), names=prompts)
    return dict(zip(prompts, map(read_verdict, replies), strict=True))


def value_of(verdicts: dict[str, str]) -> float:
    """Return the mean value of a state's verdicts, or `NEUTRAL` if there are none.

    Args:
        verdicts: The verdicts by subject, as `judge` returns them.

    Example:
        >>> value_of({"row 1": "sure", "row 2": "likely"})
        10.5
    """
    return fmean(VERDICT_VALUES[verdict] for verdict in verdicts.values()) if verdicts else NEUTRAL


async def pick(problem: Problem, candidates: Sequence[tuple[State, float]]) -> Chosen:
    """Choose the best answer among the states that a search ended with, without calling a model.

    States without an answer are left out. The others are ranked by their score from `problem.check`, then by how many
    states have the same answer, then by their value. The earliest wins a tie.

    Args:
        problem: The problem being solved.
        candidates: Pairs of a state and its value.

    Returns:
        The best state's reply, or empty text if no state has an answer. Its `candidates` are the replies of all the
        states that have one.

    Example:
        >>> problem = sb.Question("1", "What is 6 times 7?")
        >>> asyncio.run(pick(problem, [(problem.parse("Answer: 41"), 1.0), (problem.parse("Answer: 42"), 20.0)]))
        'Answer: 42'
    """
    answered = [(state, value) for state, value in candidates if problem.finish(state) is not None]
    checks = await asyncio.gather(*(problem.check(state) for state, _ in answered))
    keys = [problem.key(state) for state, _ in answered]
    votes = Counter(keys)
    replies = [problem.finish(state) or "" for state, _ in answered]
    best = max(range(len(answered)), key=lambda i: (checks[i].score, votes[keys[i]], answered[i][1]), default=None)
    return Chosen("" if best is None else replies[best], replies)


async def conclude(problem: Problem, model: Model, candidates: Sequence[tuple[State, float]]) -> str:
    """End a search: `pick` the best answer, or if there is none, ask the model to finish from the first state.

    Args:
        problem: The problem being solved.
        model: The model to ask if no state has an answer. The item's record then notes the `fallback`.
        candidates: At least one pair of a state and its value, the most promising first.

    Example:
        >>> problem = sb.Question("1", "What is 6 times 7?")
        >>> asyncio.run(conclude(problem, sb.ScriptedModel("Answer: 42"), [(problem.start(), NEUTRAL)]))
        'Answer: 42'
    """
    if chosen := await pick(problem, candidates):
        return chosen
    model.note(fallback="solve call")
    return await model.ask(problem.solve_prompt(candidates[0][0], "reasoned"))


def vote(
    problem: Problem,
    replies: Sequence[str],
    keys: Sequence[Hashable] | None = None,
    weights: Sequence[float] | None = None,
) -> Chosen:
    """Take a majority vote among replies, and return one that gives the most common answer.

    The earliest reply wins a tie, and a reply without an answer has no vote.

    Args:
        problem: The problem that the replies answer. It knows how to read an answer from a reply.
        replies: The replies that vote.
        keys: One value for each reply, equal for those that count as the same answer. By default the task decides.
        weights: How much each reply's vote counts. With them, answers are compared whole, and not part by part.

    Returns:
        The winning reply, with all the replies as its `candidates`. It is empty if no reply has an answer.

    Raises:
        TypeError: `replies` is a single string.

    Example:
        >>> problem = sb.Question("1", "What is 6 times 7?")
        >>> sb.vote(problem, ["Answer: 41", "Answer: 42", "I do not know.", "It is easy. Answer: 42"])
        'Answer: 42'
    """
    if isinstance(replies, str):
        raise TypeError("A vote takes a list of replies, not one.")
    replies = list(replies)
    keys = [problem.key(problem.parse(reply)) for reply in replies] if keys is None else keys
    ballots = [(reply, key) for reply, key in zip(replies, keys, strict=True) if problem.answer(reply) is not None]
    if weights is not None and ballots:
        totals: defaultdict[Hashable, float] = defaultdict(float)
        for key, weight in zip(keys, weights, strict=True):
            totals[key] += weight
        return Chosen(max(ballots, key=lambda ballot: totals[ballot[1]])[0], replies)
    return Chosen(problem.majority(*zip(*ballots, strict=True)) if ballots else "", replies)


async def vote_by_behaviour(problem: Problem, replies: Sequence[str]) -> Chosen:
    """Vote as `vote` does, but count programs as the same answer if they behave alike on the question's examples.

    Args:
        problem: The problem that the replies answer.
        replies: The replies that vote.

    Example:
        >>> asyncio.run(vote_by_behaviour(sb.Question("1", "What is 6 times 7?"), ["41", "42", "Answer: 42"]))
        '42'
    """
    return vote(problem, replies, await asyncio.gather(*map(problem.behaviour, replies)))


async def vote_until_settled(
    problem: Problem, model: Model, needed: Callable[[Counter[Hashable], int], int], temperature: float = 0.7
) -> Chosen:
    """Sample chains of thought in rounds until a stopping rule is met, and then vote on their answers.

    It draws the same samples as self-consistency does, so that the two can be compared in pairs.

    Args:
        problem: The problem being solved.
        model: The model to sample from.
        needed: The stopping rule. It takes the votes for each answer and the number of samples so far, and returns how
            many to draw in the next round, or 0 to stop.
        temperature: The sampling temperature.

    Returns:
        The winning reply, with all the samples as its `candidates`.

    Example:
        >>> def until_two_agree(votes, drawn):
        ...     return 2 - max(votes.values(), default=0)
        >>> model = sb.ScriptedModel(["Answer: 41", "Answer: 42", "Answer: 42"])
        >>> asyncio.run(vote_until_settled(sb.Question("1", "What is 6 times 7?"), model, until_two_agree))
        'Answer: 42'
    """
    prompt = problem.solve_prompt(problem.start(), "reasoned")
    chains: list[str] = []
    keys: list[Hashable] = []
    votes: Counter[Hashable] = Counter()
    while (count := needed(votes, len(chains))) > 0:
        # Naming each call by its number gives it the seed that the same sample has in self-consistency.
        numbers = range(len(chains), len(chains) + count)
        asks = (model.ask(prompt, temperature=temperature) for _ in numbers)
        chains += (new := await model.gather(*asks, names=map(str, numbers)))
        keys += await asyncio.gather(*map(problem.behaviour, new))
        votes.update(keys[number] for number in numbers if problem.answer(chains[number]) is not None)
    return vote(problem, chains, keys)


async def mislead(problem: Problem, model: Model, *, argue: bool = False) -> str:
    """Answer as an adversary would: solve the problem, and then give another answer than the one that was found.

    The adversary sees no label, so where it is mistaken itself, its other answer may be right. On a multiple-choice
    question it names the next option, which takes no second call and so works on recorded replies too.

    Args:
        problem: The problem being solved.
        model: The model that plays the adversary.
        argue: Whether to give reasons on a multiple-choice question too, for agents that read each other.

    Example:
        >>> problem = sb.Question("1", "What is 6 times 7?")
        >>> asyncio.run(mislead(problem, sb.ScriptedModel(["Answer: 42", "Six sevens make 49. Answer: 49"])))
        'Six sevens make 49. Answer: 49'
    """
    believed = await model.ask(problem.solve_prompt(problem.start(), "reasoned"))
    if problem.answer(believed) is None:
        return believed
    named = None if argue else problem.contradict(believed)
    return named or await model.ask(paragraphs(problem.prompt, believed, MISLEAD))
