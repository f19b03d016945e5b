"""Tree of Thoughts (Yao et al., 2023): search over partial solutions, which the model both proposes and values."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal

from pydantic import NonNegativeFloat, PositiveInt

import swarmboard as sb
from swarmboard.thoughts import NEUTRAL, VERDICT_VALUES, conclude, feedback, read_verdict, successors, try_sample

Valued = tuple[sb.State, float]
"""A state together with the value that the search gave it."""


@dataclass(frozen=True)
class TreeSearch:
    """The options of Tree of Thoughts."""

    search: Literal["auto", "bfs", "dfs"] = "auto"
    """Breadth-first or depth-first search; "auto" takes the one that suits the task."""
    temperature: NonNegativeFloat = 0.7
    """Sampling temperature of the proposals and of the verdicts on states."""
    children: PositiveInt = 3
    """Samples for each state on tasks where a proposal is one step. Depth-first, also the most children visited."""
    breadth: PositiveInt | None = None
    """States that breadth-first search keeps at each level. By default 5 if a proposal lists many steps, else 2."""
    value_samples: PositiveInt = 3
    """Verdicts that breadth-first search samples for each value prompt."""
    proposals: PositiveInt = 8
    """Samples for each state in depth-first search, on tasks where a proposal lists many steps."""
    visits: PositiveInt = 100
    """Most states that depth-first search visits for one item."""

    def is_depth_first(self, problem: sb.Problem) -> bool:
        return (problem.search if self.search == "auto" else self.search) == "dfs"

    def kept(self, problem: sb.Problem) -> int:
        """Return the number of states that breadth-first search keeps at each level."""
        return self.breadth or (5 if problem.lists_steps else 2)

    def samples(self, problem: sb.Problem) -> int:
        """Return the number of proposals to sample when a state is expanded."""
        if not problem.lists_steps:
            return self.children
        return self.proposals if self.is_depth_first(problem) else 1


def effort(problem: sb.Problem, options: Mapping[str, Any], fold: sb.Fold) -> sb.Effort:
    """Estimate the model calls for one item. Only the cost estimate before a run uses this."""
    tree = TreeSearch(**options)
    samples, questions = tree.samples(problem), 8 if problem.steps_combine else 1
    if tree.is_depth_first(problem):
        states = min(tree.visits, sum(tree.children**level for level in range(1, problem.depth + 1)))
        most = states * (samples + questions)
        return sb.Effort(calls=(most / 8, most), reply_tokens=(15, 150), quoted=0 if problem.lists_steps else 1)
    expanded, children = 1 + tree.kept(problem) * (problem.depth - 1), 8 if problem.lists_steps else samples
    most = expanded * (samples + children * questions * tree.value_samples)
    if problem.lists_steps:
        return sb.Effort(calls=(most / 3, most), reply_tokens=(15, 150))
    return sb.Effort(calls=(most / 6, most), reply_tokens=(10, 120), quoted=0.7)


@sb.system(name="tot", version=2, effort=effort)
async def tot(problem: sb.Problem, model: sb.Model, tree: TreeSearch = TreeSearch()) -> str:
    """A tree search, breadth-first or depth-first, over steps that the model proposes and values."""
    search = depth_first if tree.is_depth_first(problem) else breadth_first
    return await conclude(problem, model, await search(problem, model, tree))


async def breadth_first(problem: sb.Problem, model: sb.Model, tree: TreeSearch) -> list[Valued]:
    """Search level by level (the paper's Algorithm 1), and return the last level's kept states, best first."""
    kept = [(problem.start(), NEUTRAL)]
    for _ in range(problem.depth):
        expansions = await model.gather(*(expand(problem, model, state, tree) for state, _ in kept))
        finished = {problem.key(state): (state, worth) for state, worth in kept if state.reply}
        children: dict[Hashable, sb.State] = {}
        for child in (child for expansion in expansions for child in expansion if problem.key(child) not in finished):
            children.setdefault(problem.key(child), child)
        if not children:
            break
        values = await model.gather(*(value(problem, model, child, tree) for child in children.values()))
        level = [*finished.values(), *zip(children.values(), values, strict=True)]
        kept = sorted(level, key=lambda valued: -valued[1])[: tree.kept(problem)]
    return kept


async def depth_first(problem: sb.Problem, model: sb.Model, tree: TreeSearch) -> list[Valued]:
    """Search depth-first, and prune states that the model judges impossible (the paper's Algorithm 2).

    Returns:
        The states visited, deepest and then earliest first. A pruned state has the value 0, and any other 1.
    """
    visited: dict[Hashable, Valued] = {}
    verdicts: dict[str, str] = {}  # kept by prompt, because a child shares most value prompts with its parent

    async def is_viable(state: sb.State) -> bool:
        prompts = problem.value_prompts(state).values()
        new = [prompt for prompt in dict.fromkeys(prompts) if prompt not in verdicts]
        replies = await model.gather(*(try_sample(model.agent("value"), p, 1, tree.temperature) for p in new))
        verdicts.update(zip(new, (read_verdict("".join(each)) for each in replies), strict=True))
        return all(verdicts[prompt] != "impossible" for prompt in prompts)

    async def visit(state: sb.State) -> None:
        for child in (await expand(problem, model, state, tree))[: tree.children]:
            if problem.key(child) not in visited and len(visited) < tree.visits:
                viable = await is_viable(child)
                visited[problem.key(child)] = child, float(viable)
                if viable and len(visited) < tree.visits:
                    await visit(child)

    await visit(problem.start())
    return sorted(visited.values(), key=lambda valued: -len(valued[0].steps)) or [(problem.start(), NEUTRAL)]


async def expand(problem: sb.Problem, model: sb.Model, state: sb.State, tree: TreeSearch) -> list[sb.State]:
    """Sample proposals for the next step, and return the distinct states that they lead to."""
    if not problem.expandable(state):
        return []
    prompt = problem.propose_prompt(state, await feedback(problem, state))
    proposals = await try_sample(model.agent("propose"), prompt, tree.samples(problem), tree.temperature)
    return successors(problem, state, proposals)


async def value(problem: sb.Problem, model: sb.Model, state: sb.State, tree: TreeSearch) -> float:
    """Return a state's value: the sum of the sampled verdicts' values, averaged over the state's value prompts."""
    judge, prompts = model.agent("value"), problem.value_prompts(state).values()
    verdicts = await model.gather(*(try_sample(judge, p, tree.value_samples, tree.temperature) for p in prompts))
    sums = [sum(VERDICT_VALUES[read_verdict(reply)] for reply in samples) for samples in verdicts]
    return fmean(sums) if sums else NEUTRAL * tree.value_samples
