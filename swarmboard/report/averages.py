"""Average the rankings of many backbones that have run the same systems, so that one table can stand for them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, median, stdev
from typing import Any

import numpy as np

from swarmboard.harness.storage.format import RECORDED, Cost, Run
from swarmboard.harness.storage.summary import COSTS, Summary, interval_with_median
from swarmboard.report.rows import Row, group_by, key, ranked, with_token_costs

FEWEST_AVERAGED = 5
"""The fewest backbones that are averaged. With fewer, each backbone's rows are shown separately."""
AVERAGE = "the average model"
"""The backbone's name in an averaged row."""


def averaged(tables: Sequence[Sequence[Row]]) -> list[list[Row]]:
    """Return one ranking for each large group of tables that differ only in their backbone.

    An item's score is its mean over the backbones. Intervals and tests are over items, and so hold for these backbones.
    """

    def rows_of(table: Sequence[Row]) -> dict[str, Row]:
        return {key(row.label, row.manifest.system, row.manifest.changed, row.summary.seeds): row for row in table}

    def what_was_run(table: Sequence[Row]) -> str:
        manifest = table[0].manifest
        return key(
            manifest.task, manifest.split, table[0].test_set_key, RECORDED in manifest.model, sorted(rows_of(table))
        )

    rankings = []
    for group in (
        list(map(rows_of, own)) for own in group_by(tables, what_was_run).values() if len(own) >= FEWEST_AVERAGED
    ):
        rows = [average([table[name] for table in group]) for name in group[0]]
        rankings.append(with_token_costs(ranked(rows, rows[0].stat)))
    return rankings


def average(parts: Sequence[Row]) -> Row:
    """Return the row that averages one system's rows on several backbones."""
    first = parts[0]
    about = {
        "backbone": AVERAGE,
        "model": {RECORDED: ""} if RECORDED in first.manifest.model else {},
        "engine": " and ".join(dict.fromkeys(row.manifest.engine for row in parts)),
        "prices": {},
    }
    run = Run(first.run.folder, first.manifest.model_copy(update=about))
    blank = Row(run, _mean_summary([row.summary for row in parts]), first.stat, parts=tuple(parts))
    return replace(blank, label=first.label, suite_label=first.suite_label, latex=first.latex, position=first.position)


def _mean_summary(summaries: Sequence[Summary]) -> Summary:
    """Average scores and costs, and add up counts. What has no sensible mean, such as a system's notes, is left out."""
    first = summaries[0]
    scores = np.mean([list(each.by_item.values()) for each in summaries], axis=0)
    by_item, per_seed = dict(zip(first.by_item, scores.tolist(), strict=True)), scores.mean(axis=0).tolist()
    oracles = [each.oracle for each in summaries if each.oracle is not None]
    training = sum((each.training for each in summaries), Cost())
    fields: dict[str, Any] = {
        **{name: fmean(getattr(each, name) for each in summaries) for name in (*COSTS, "tokens")},
        **{
            name: sum(getattr(each, name) for each in summaries)
            for name in ("records", "truncated_calls", "estimated_calls", "unmetered", "uncounted_computations")
        },
        **{
            name: sum((Counter(getattr(each, name)) for each in summaries), Counter())
            for name in ("statuses", "dropped_fields")
        },
        **{"by_item": by_item, "per_seed": per_seed, "median": median(per_seed), "mean": fmean(per_seed)},
        "std": stdev(per_seed) if len(per_seed) > 1 else None,
        "interval": interval_with_median(by_item, median(per_seed)),
        "same_for_all_seeds": all(each.same_for_all_seeds for each in summaries),
        "oracle": fmean(oracles) if len(oracles) == len(summaries) else None,
        "training": Cost(**{name: -(-value // len(summaries)) for name, value in training}),
        **dict.fromkeys(("selection", "grading")),
        **{name: {} for name in ("metrics", "groups", "group_items", "notes", "roles")},
    }
    return first.model_copy(update=fields)
