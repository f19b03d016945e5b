"""Estimating what one item costs a system: from an earlier run if there is one, or else from the system's `Effort`.

Each pair of numbers here is a low and a high guess of the cost.
"""

import asyncio
import math
import sys
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean, stdev
from typing import Any

from swarmboard.harness import options
from swarmboard.harness.config.settings import Settings
from swarmboard.harness.contracts import Effort, Fold, Problem, Span
from swarmboard.harness.errors import BadInput
from swarmboard.harness.models.presets import preset_for
from swarmboard.harness.models.scripted import Asked, ScriptedModel
from swarmboard.harness.planning.decorator import roles, teams
from swarmboard.harness.planning.jobs import runs_folder
from swarmboard.harness.planning.selection import Entry, fit_only
from swarmboard.harness.storage.format import Record, Run, readable_runs
from swarmboard.harness.util.event_loop import to_completion
from swarmboard.harness.util.hashing import digest

CHARACTERS_PER_TOKEN = (4.5, 2.5)
"""Characters of a prompt per token. The larger number comes first, because it gives the lower cost."""
WRAPPING_TOKENS = (10, 80)
"""Tokens that the chat template and a system's own instructions add to a prompt."""
QUOTED_TOKENS = (40, 400)
"""Tokens of an earlier reply that is quoted in a later prompt."""
REASONING_TOKENS = (500, 5000)
"""Tokens that a reasoning model spends on thinking before each reply."""
UNKNOWN_CALLS = (1, 20)
"""Calls per item that are assumed for a system that declares no effort."""
UNKNOWN_TRIALS = (1, 5)
"""Attempts at each train and dev item that are assumed for a system that learns and declares no effort."""
FEWEST_MEASURED = 5
"""The fewest items that an earlier run must have to count as a measurement."""
LEAST_MARGIN = 0.15
"""The smallest relative margin around a measured mean, unless all the measured values are equal."""
TYPICAL_ITEMS = 50
"""The number of items whose prompts are averaged to get the length of a prompt."""
MOST_REHEARSED_CALLS = 1000
"""A rehearsal is abandoned after this many calls."""
REHEARSAL_SECONDS = 10
"""A rehearsal is abandoned after this many seconds."""
NO_CALLS = "no model"
"""The basis of the estimate for a run that uses no language model."""
MARK = "A rehearsal."
"""The text that starts each stand-in reply, so that quotes of it in later prompts can be counted."""


@dataclass(frozen=True)
class ItemCost:
    """The cost of solving one item once."""

    calls: Span
    """Number of model calls."""
    prompt_tokens: Span
    """Mean prompt tokens of one call."""
    completion_tokens: Span
    """Mean reply tokens of one call."""


def effort_of(entry: Entry, settings: Settings, *, rehearse: bool) -> tuple[Effort, str]:
    """Return the effort that a system is expected to make, and the name of the basis for that expectation.

    With `rehearse`, a system that declares no effort is run on stand-in replies to count its calls. Only a dry run does
    so, because a system's code may have other effects than calling the model.
    """
    system, [problem, *_] = entry.system, _typical(entry)
    fold = entry.folds[next(iter(entry.items.values()))]
    if not entry.uses_model:
        return Effort((0, 0)), NO_CALLS
    assumed = _unknown(fold if system.fit else Fold((), (), ()))
    if members := sum(map(len, teams(system.solve, settings.model).values())):  # no formula knows a team's size
        alone = system.effort(problem, entry.options, fold) if system.effort else assumed
        return replace(alone, calls=(1, max(members + 1, alone.calls[1]))), "team"
    if system.effort:
        return system.effort(problem, entry.options, fold), "formula"
    if rehearse and not system.fit and (effort := _rehearsed(entry, problem)):
        return effort, "rehearsed"
    return assumed, "assumed"


def guessed(entry: Entry, effort: Effort, backbone: object, settings: Settings) -> ItemCost:
    """Guess an item's cost from the system's effort, the task's real prompts and the backbone's limits."""
    preset, problems = preset_for(settings.about(backbone).model), _typical(entry)
    limit = settings.max_tokens or preset.max_tokens
    # A prompt for a step or a verdict may leave out the answer's format, and most of the question.
    characters = fmean(len(each.brief) for each in problems), fmean(len(each.prompt) for each in problems)

    def prompt(side: int) -> float:
        own = characters[side] / CHARACTERS_PER_TOKEN[side] + WRAPPING_TOKENS[side]
        return min(own + effort.quoted * min(QUOTED_TOKENS[side], limit), preset.context or math.inf)

    def reply(side: int) -> float:
        return min(effort.reply_tokens[side] + bool(preset.reasoning_parser) * REASONING_TOKENS[side], limit)

    return ItemCost(effort.calls, (prompt(0), prompt(1)), (reply(0), reply(1)))


def same_code(entry: Entry, backbone: object, settings: Settings) -> Iterator[Run]:
    """Yield the runs under `--out` that have the same task, backbone and system code."""
    for run in readable_runs(runs_folder(settings, entry, backbone)):
        code = run.manifest.as_of_today(run.manifest.fingerprints.get("system"))
        if run.manifest.system == entry.system.name and code == entry.system_code:
            yield run


def measured(entry: Entry, backbone: object, settings: Settings, *, for_training: bool) -> ItemCost | None:
    """Measure an item's cost from the largest comparable run under `--out`, or return None if none is large enough.

    A run is comparable if it has the same system code and options, apart from options that only affect training. Each
    range is that run's mean, give or take three standard errors. It is wider if it has to serve `for_training` too.
    """
    ignored = fit_only(entry.system)

    def solving(changed: dict[str, Any]) -> str:
        return digest({name: value for name, value in changed.items() if name not in ignored})

    wanted = solving(entry.changed(settings))
    most: dict[str, Record] = {}
    for run in same_code(entry, backbone, settings):
        with suppress(BadInput):
            if solving(run.manifest.changed) == wanted:
                most = max(most, {record.item: record for record in islice(run.records(), 5000)}, key=len)
    records = [record for record in most.values() if record.calls]
    if len(records) < FEWEST_MEASURED:
        return None
    least = 3 * LEAST_MARGIN if for_training else LEAST_MARGIN  # an attempt in training may differ in cost

    def span(values: list[float], weights: list[int] | None = None) -> Span:
        mean = fmean(values, weights)
        factor = 1 + max(3 * stdev(values) / len(values) ** 0.5 / (mean or 1), least * (len(set(values)) > 1))
        return mean / factor, mean * factor

    calls = [record.calls for record in records]
    return ItemCost(
        span(list(calls)),
        span([record.prompt_tokens / record.calls for record in records], calls),
        span([record.completion_tokens / record.calls for record in records], calls),
    )


def _typical(entry: Entry) -> list[Problem]:
    return [entry.problem(item, fold) for item, fold in islice(entry.items.items(), TYPICAL_ITEMS)]


def _unknown(fold: Fold) -> Effort:
    """Return the effort that is assumed for a system about which nothing is known."""
    items = len(fold.train) + len(fold.dev)
    trials = UNKNOWN_TRIALS[0] * items, UNKNOWN_TRIALS[1] * items
    return Effort(UNKNOWN_CALLS, quoted=1, trials=trials, tried_items=items)


def _rehearsed(entry: Entry, problem: Problem) -> Effort | None:
    """Count a system's calls on two stand-in models, or return None if it fails on either.

    One stand-in always gives the same reply and the other never does, so that a system that stops once its samples
    agree shows both its fewest and its most calls.
    """
    # A `breakpoint()` in the system's code must not halt a dry run.
    hook, sys.breakpointhook = sys.breakpointhook, lambda *_, **__: None
    try:
        rehearsals = [to_completion(_rehearse(entry, problem, agreeing=agreeing)) for agreeing in (True, False)]
    except Exception:  # a correct system may be unable to use the stand-in replies
        return None
    finally:
        sys.breakpointhook = hook
    if any(prompt.tools for asked in rehearsals for prompt in asked):  # a stand-in calls none, and would end at once
        return None
    fewer, more = sorted(map(len, rehearsals))
    prompts = [prompt for asked in rehearsals for prompt in asked]
    quoted = fmean([prompt.count(MARK) for prompt in prompts] or [0])
    effort = Effort((fewer, more), quoted=quoted, greedy=all(prompt.seed is None for prompt in prompts))
    low, high = (fmean([min(end, prompt.max_tokens) for prompt in prompts] or [0]) for end in effort.reply_tokens)
    return replace(effort, reply_tokens=(low, high))


async def _rehearse(entry: Entry, problem: Problem, *, agreeing: bool) -> list[Asked]:
    """Solve one problem on a stand-in model, and return the prompts that the system sent."""
    numbers = iter(range(MOST_REHEARSED_CALLS))

    def reply(_: str) -> str:
        number = next(numbers) * (not agreeing)
        return f"{MARK}\n```python\nreturn {number}\n```\nAnswer: ({'ABCD'[number % 4]}) {number}"

    solve, model = entry.system.solve, ScriptedModel(reply)
    arguments = options.bound(solve, deepcopy(entry.options)) | dict.fromkeys(roles(solve), model)
    await asyncio.wait_for(solve(problem, model, **arguments), REHEARSAL_SECONDS)
    return model.prompts
