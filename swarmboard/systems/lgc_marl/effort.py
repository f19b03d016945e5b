"""What LGC-MARL expects to ask of the model, for the estimate before a run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from swarmboard.embodied.missions import missions_of
from swarmboard.harness.contracts import Effort, Fold, Problem

TICKS, META_SCENES = (20, 120), 8
PLAN_REPLY, SHORT_REPLY = (300, 700), (20, 120)


def planning_effort(problem: Problem, options: Mapping[str, Any], fold: Fold) -> Effort:
    revisions = options["revisions"]
    calls = (1 + bool(revisions), 1 + 2 * revisions) if options["planner"] == "llm" else (0, 0)
    return Effort(calls, PLAN_REPLY, quoted=1 + 2 * bool(revisions), greedy=True)


def lgc_effort(problem: Problem, options: Mapping[str, Any], fold: Fold) -> Effort:
    effort, by_model = planning_effort(problem, options, fold), options["planner"] == "llm"
    subtasks = len(missions_of([problem])[0].oracle_plan.subtasks) * options["reassign"]
    ticks = TICKS if options["graph"] == "llm" else (0, 0)
    meta = options["meta"] != "none" and options["meta_steps"] > 0
    banked = by_model * (options["plans"] + meta * META_SCENES * max(options["plans"] // 4, 1))
    if subtasks or any(ticks):  # each seed's policy then leads to other prompts
        calls = effort.calls[0] + subtasks / 2 + ticks[0], effort.calls[1] + subtasks + ticks[1]
        share = effort.calls[1] / calls[1]
        return Effort(calls, SHORT_REPLY, quoted=1, trials=(banked * share, banked * share), tried_items=banked)
    asked = banked + (options["reward"] == "llm")
    return replace(effort, trials=(asked, asked), tried_items=asked)
