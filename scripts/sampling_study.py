"""Print the tables of the sampling study in docs/findings.md.

Usage: python scripts/sampling_study.py [RESULTS], after `bench run sampling`. With --choose, it instead repeats the
choice of the defaults of lead-vote, by simulating stopping rules on the pools of the models that were set aside for it.
"""

import asyncio
import sys
from collections import Counter, defaultdict
from itertools import product
from pathlib import Path
from random import Random

import numpy as np
from tabulate import tabulate

from swarmboard.baselines.adaptive_consistency import chance_of_lead
from swarmboard.harness.storage.format import find_runs
from swarmboard.harness.storage.statistics import difference
from swarmboard.report.averages import average
from swarmboard.report.leaderboard import make_board
from swarmboard.report.rows import group_by
from swarmboard.tasks.competitions import Aime2025
from swarmboard.tasks.pools.published import PUBLISHED

MODELS = sorted(name for name, model in PUBLISHED.items() if "aime-2025" in model.files)
CHOOSING = MODELS[::2]
"""Every other model in alphabetical order. No other model's replies were used to choose the setting."""
REFERENCE, MOST_SAMPLES, SHUFFLES, TOKEN_BUDGET = "self-consistency (samples=40)", 40, 60, 0.2
RULES = {f"lead {lead}": lambda first, second, lead=lead: first - second >= lead for lead in (2, 3, 4)}
RULES |= {f"confidence {at}": lambda *votes, at=at: chance_of_lead(*votes) >= at for at in (0.85, 0.9, 0.95)}
CAPS = (10, 12, 16, 20, 24, 40)


def report(results: Path) -> str:
    """Return a table for each task, of the methods against the 40-sample vote on the models that were held out."""
    rows = [row for table in make_board(find_runs(results)).tables for row in table]
    held_out = (row for row in rows if row.manifest.model["recorded"] not in CHOOSING)
    tables = []
    for task, own in sorted(group_by(held_out, lambda row: row.manifest.task).items()):
        methods = {label: average(parts) for label, parts in group_by(own, lambda row: row.label).items()}
        vote, lines = methods[REFERENCE], []
        for label, row in sorted(methods.items(), key=lambda each: each[1].summary.tokens):
            gap, same = difference(vote.scores, row.scores), row.scores == vote.scores
            points = "0" if same else "{:+.2f} ({:+.2f} to {:+.2f})".format(*100 * np.array([gap.mean, *gap.interval]))
            lines.append([label, f"{row.mean:.3f}", points, f"{row.summary.tokens / vote.summary.tokens:.1%}"])
        headers = [f"{task}, {len(vote.parts)} held-out models", "Mean", "Points against 40 samples", "Tokens"]
        tables.append(tabulate(lines, headers, "github", disable_numparse=True))
    return "\n\n".join(tables)


def choose() -> str:
    """List the rules within the token budget, the most accurate first, and then try the first on the other models."""
    found = simulate(CHOOSING)
    best, *_ = rules = sorted((rule for rule in found if found[rule][1] <= TOKEN_BUDGET), key=lambda r: -found[r][0])
    lines = [["choosing", *rule, *found[rule]] for rule in rules]
    lines.append(["held out", *best, *simulate([name for name in MODELS if name not in CHOOSING])[best]])
    return tabulate(lines, ["Models", "Rule", "Cap", "Points against 40 samples", "Its tokens"], floatfmt=".3f")


def simulate(models: list[str]) -> dict[tuple[str, int], tuple[float, float]]:
    """Return each rule's points against the 40-sample vote on AIME, and its share of that vote's output tokens."""
    task, random, totals = Aime2025(), Random(0), defaultdict(lambda: np.zeros(2))
    for name in models:
        for item, samples in PUBLISHED[name].read(task.name).items():
            grades = {text: asyncio.run(task.grade(item, text)) for text in {sample.text for sample in samples}}
            scores = {grade.answer: grade.score for grade in grades.values()}
            for _ in range(SHUFFLES):
                votes, tokens, course = Counter(), 0, []
                for sample in random.sample(samples, MOST_SAMPLES):
                    votes.update(filter(None, [grades[sample.text].answer]))
                    (leader, first), (_, second), *_ = [*votes.most_common(2), (None, 0), (None, 0)]
                    course.append(
                        ((first, second), (scores.get(leader, 0), tokens := tokens + sample.completion_tokens))
                    )
                totals["all"] += course[-1][1]
                for (rule, stops), cap in product(RULES.items(), CAPS):
                    totals[rule, cap] += next((end for top, end in course[:cap] if stops(*top)), course[cap - 1][1])
    score, tokens = totals.pop("all")
    votes_taken = len(models) * len(task.problems) * SHUFFLES
    return {rule: (100 * (own[0] - score) / votes_taken, own[1] / tokens) for rule, own in totals.items()}


if __name__ == "__main__":
    print(choose() if "--choose" in sys.argv else report(Path(*sys.argv[1:] or ["results/sampling"])))
