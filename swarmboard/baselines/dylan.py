"""DyLAN (Liu et al., 2023): agents rate each other, a ranker narrows the team, and the ratings choose its members."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Annotated, Any

from pydantic import Field, PositiveInt

import swarmboard as sb
from swarmboard.teams import Agent, Team, quoted
from swarmboard.thoughts import read_best, read_ratings, vote_by_behaviour

TEAM = Team(agents=4, rounds=3)
RATE = """Any of these replies may be wrong. Begin with one line that rates each of them from 1 (poor) to 5 (best), in \
their order, in the form "Ratings: [{blanks}]". Then solve the problem yourself."""
RANK = """Do not solve it yourself. Which {count} of these replies are best? Compare them briefly, and end with a line \
of their numbers, in the form "Best: [{blanks}]"."""


@dataclass(frozen=True)
class Ranking:
    """The options of the ranker."""

    rank_after: PositiveInt = 2
    """The round after which the ranker narrows the team."""
    keep: PositiveInt = 2
    """Number of agents that the ranker keeps."""


@dataclass(frozen=True)
class Turn:
    """What one agent said in one round."""

    reply: str
    ratings: dict[Agent, float]
    """Its ratings of the agents of the round before, as shares that add up to 1."""


async def converse(
    agents: Sequence[Agent], team: Team, ranking: Ranking, problem: sb.Problem, model: sb.Model
) -> list[dict[Agent, Turn]]:
    """Let the agents answer and rate each other until over two thirds agree, and return every round."""
    argue, random, rounds = team.adversary(problem, model), model.random(), list[dict[Agent, Turn]]()

    def shuffled() -> list[Agent]:
        """List the last round's agents that are still active, in an order that favours none of them."""
        return [agents[each] for each in random.permutation(len(agents))] if rounds else []

    def shown(heard: list[Agent]) -> str:
        return quoted({f"agent {number}": rounds[-1][agent].reply for number, agent in enumerate(heard, 1)})

    async def speak(agent: Agent, heard: list[Agent]) -> Turn:
        if agent.is_adversary:
            return Turn(await argue(), dict.fromkeys(heard, 1 / max(len(heard), 1)))
        rate = RATE.format(blanks=", ".join("n" * len(heard))) if heard else ""
        prompt = problem.solve_prompt(problem.start(), "reasoned", sb.paragraphs(shown(heard), rate, agent.role))
        reply: str = await model.ask(prompt, temperature=team.temperature)
        ratings, reply = read_ratings(reply, len(heard)) if heard else ([], reply)
        if heard and not ratings:
            model.note(unread_ratings=True)
        ratings = ratings or [1] * len(heard)
        return Turn(reply, {other: rating / sum(ratings) for other, rating in zip(heard, ratings, strict=True)})

    async def rank(heard: list[Agent]) -> list[Agent]:
        ask = RANK.format(count=ranking.keep, blanks=", ".join("n" * ranking.keep))
        reply = await model.agent("ranker").ask(sb.paragraphs(problem.brief, shown(heard), ask))
        if chosen := [heard[number - 1] for number in read_best(reply, len(heard), ranking.keep)]:
            return chosen
        model.note(fallback="no ranking")
        return list(agents)

    with suppress(sb.Overflow):  # if the replies outgrow the context, the last whole round counts
        while len(rounds) < team.rounds:
            if len(rounds) == ranking.rank_after and len(agents) > ranking.keep:
                agents = await rank(shuffled())
            names = (f"round {len(rounds) + 1}/{agent.name}" for agent in agents)
            turns = await model.gather(*(speak(agent, shuffled()) for agent in agents), names=names)
            rounds.append(dict(zip(agents, turns, strict=True)))
            if len(await agreeing(problem, rounds[-1])) > 2 / 3 * len(agents):
                break
    return rounds


async def agreeing(problem: sb.Problem, turns: Mapping[Agent, Turn]) -> list[Agent]:
    """Return the agents that give a round's commonest answer."""
    groups = defaultdict(list)
    for agent, turn in turns.items():
        if problem.answer(turn.reply) is not None:
            groups[await problem.behaviour(turn.reply)].append(agent)
    return max(groups.values(), key=len, default=[])


async def fit(
    training: sb.Training,
    candidates: Annotated[int, Field(gt=0, le=100)] = 7,
    train_items: PositiveInt | None = 20,
    team: Team = TEAM,
    ranking: Ranking = Ranking(),
) -> dict[str, float]:
    """Let all candidates converse on some items, and return each one's mean importance. No label is needed.

    Args:
        candidates: Number of honest agents from which, with any adversaries, the team is chosen.
        train_items: Number of training items to use. None means all.
    """
    pool, items = pool_of(team, candidates), training.train[:train_items]

    async def importance(problem: sb.Problem, model: sb.Model) -> dict[Agent, float]:
        """Share the credit among the final consensus, and pass it back through the ratings, round by round."""
        total = dict.fromkeys(pool.members, 0.0)
        with suppress(sb.Refused):
            rounds = await converse(pool.members, pool, ranking, problem, model)
            consensus = await agreeing(problem, rounds[-1]) if rounds else []
            credit = {agent: 1 / len(consensus) for agent in consensus}
            for turns in reversed(rounds):
                total = {agent: earned + credit.get(agent, 0) for agent, earned in total.items()}
                credit = {i: sum(credit.get(j, 0) * turns[j].ratings.get(i, 0) for j in turns) for i in total}
        return total

    training.report("team optimisation")
    earned = await asyncio.gather(*(training.consult(importance, problem) for problem in items))
    return {agent.name: round(fmean(own[agent] for own in earned), 4) for agent in pool.members}


def pool_of(team: Team, candidates: int) -> Team:
    """Return the pool that the team is chosen from: the same team, with at least `candidates` honest agents."""
    return replace(team, agents=max(candidates, team.agents))


def effort(problem: sb.Problem, options: Mapping[str, Any], fold: sb.Fold) -> sb.Effort:
    """Estimate the model calls for one item. Only the cost estimate before a run uses this."""
    team, items = Team.of(options), len(fold.train[: options["train_items"]])
    trials = items * pool_of(team, options["candidates"]).size / team.agents
    calls = max(team.agents - team.adversaries, 1), team.effort().calls[1]
    return sb.Effort(calls, quoted=team.agents / 2, trials=(trials, trials), tried_items=round(trials))


@sb.system(name="dylan", version=1, fit=fit, kind="swarm", effort=effort)
async def dylan(
    problem: sb.Problem,
    model: sb.Model,
    trained: sb.Trained[dict[str, float]],
    team: Team = TEAM,
    ranking: Ranking = Ranking(),
) -> str:
    """The most important agents answer and rate each other until they agree, and a ranker drops the weakest."""
    importance = trained.artifact
    pool = pool_of(team, len(importance) - team.adversaries).members
    agents = sorted(pool, key=lambda agent: -importance[agent.name])[: team.agents]
    chosen = replace(team, adversaries=sum(agent.is_adversary for agent in agents))  # those left out cost nothing
    rounds = await converse(agents, chosen, ranking, problem, model)
    model.note(rounds_played=len(rounds))
    return await vote_by_behaviour(problem, [turn.reply for turns in rounds[-1:] for turn in turns.values()])
