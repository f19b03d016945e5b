"""The part of a leaderboard that shows the runs which `--until-decided` has stopped."""

from collections.abc import Sequence

from swarmboard.harness.storage.format import Decision, Manifest
from swarmboard.report.compare import run_title
from swarmboard.report.document import Block, Bullets, Heading, Paragraph, Table, TableLine
from swarmboard.report.rows import Row, key
from swarmboard.report.wording import comparison_caveats, format_interval, format_options, marked

EXPLANATION = (
    "These runs have only their first items, so their scores are not those of the whole task. The 95% interval of the "
    "difference holds although they were stopped early, and allows for the other comparisons with the same run. The "
    "difference itself tends to be overstated. Tokens are relative to the other run's, without training. The same "
    "command without --until-decided finishes the runs."
)


def decided(stopped: Sequence[Row]) -> list[Block]:
    """Return the table of the decisions on these runs, or nothing if there are none."""
    lines = {
        key(row.test_set_key, each.model_dump()): _line(each, row.manifest)
        for row in stopped
        for each in row.manifest.decisions
    }  # both runs of a comparison hold its decision
    if not lines:
        return []
    seen = [Row.of(view) for row in stopped if (view := row.run.as_far_as_decided())]
    remarks = comparison_caveats({f"{run_title(row, seen)}, {row.manifest.task}": row for row in seen})
    return [Heading("Stopped when decided"), Table(list(lines.values())), Paragraph(EXPLANATION), Bullets(remarks)]


def _line(decision: Decision, manifest: Manifest) -> TableLine:
    options = format_options(manifest.changed_task_options)
    about = ", ".join(filter(None, [options, f"{manifest.split} split" * (manifest.split != "test")]))
    (score, other), (tokens, others) = decision.scores, decision.tokens
    within = f", within {decision.margin:g}" * (decision.outcome in ("level", "no worse"))
    return {
        "Run": decision.run,
        "Against": decision.against,
        "Task": manifest.task + f" ({about})" * bool(about),
        "Items": f"{decision.items} of {len(manifest.scope.items)}",
        "Seeds": str(manifest.scope.seeds),
        "Verdict": decision.outcome + within,
        "Scores": f"{score:.3f} and {other:.3f}",
        "Interval": format_interval(decision.interval),
        "Tokens": marked(f"{tokens / others:.2f}", decision.tokens_estimated) if tokens and others else "-",
    }
