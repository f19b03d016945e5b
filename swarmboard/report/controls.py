"""Pair each system with its equal-cost control: self-consistency with as many samples as its cost would buy."""

from collections.abc import Sequence
from dataclasses import replace

from swarmboard.built_in import SELF_CONSISTENCY
from swarmboard.harness.storage.money import mixes_models, samples_for
from swarmboard.report.contrasts import contrasted
from swarmboard.report.leaderboard import ranking_key
from swarmboard.report.rows import Row


def with_controls(rows: Sequence[Row], controls: Sequence[Row]) -> list[Row]:
    """Return those of a table's rows that have an equal-cost control, each with its `compared` set to that."""
    own = _of_table(rows, controls)
    pairs = [(row, control) for row in rows if own and (control := _control(row, [*own, *rows]))]
    return [replace(row, compared=contrast) for (row, _), contrast in zip(pairs, contrasted(pairs), strict=True)]


def unmatched(rows: Sequence[Row], controls: Sequence[Row]) -> list[str]:
    """Explain each row of a table with controls that has none, because its cost must be matched in dollars."""
    own = _of_table(rows, controls)
    return [
        f"{row.label} uses several models, so its control must cost the same in dollars, and none does at these "
        "prices. To make one, repeat its `bench run` with --equal-cost, and with --price for each model."
        for row in rows
        if own and mixes_models(row.manifest) and not _control(row, [*own, *rows])
    ]


def _of_table(rows: Sequence[Row], controls: Sequence[Row]) -> list[Row]:
    return [control for control in controls if ranking_key(control) == ranking_key(rows[0])]


def _control(row: Row, others: Sequence[Row]) -> Row | None:
    """Find the run of self-consistency among `others` whose number of samples matches a row's cost.

    The control must have the row's task options and request settings, and otherwise its own defaults.
    """
    manifest = row.manifest
    by_samples = {
        other.manifest.options.get(SELF_CONSISTENCY.option): other
        for other in others
        if (other.manifest.system, other.manifest.request) == (SELF_CONSISTENCY.system, manifest.request)
        and other.manifest.task_options == manifest.task_options
        and other.manifest.changed.keys() & other.manifest.options.keys()
        <= {SELF_CONSISTENCY.option, *manifest.request["fields"]}
    }
    if manifest.system == SELF_CONSISTENCY.system or 1 not in by_samples:
        return None
    samples = samples_for(manifest, row.summary, by_samples[1].summary)
    return by_samples.get(samples) if samples else None
