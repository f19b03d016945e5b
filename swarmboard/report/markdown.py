"""A leaderboard as Markdown that also reads well on a terminal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from swarmboard.harness.runs import differing
from swarmboard.report.embodied.markdown import render_groups
from swarmboard.report.leaderboard import Board
from swarmboard.report.rows import Row
from swarmboard.report.text import backbone_name, escape, listed, notes, table, too_few

FILE = "leaderboard.md"
LEGEND = """Median is over seeds, with a 95% interval over items. Latency, calls and tokens are means per item, \
as the system would have paid them alone with no cache. Token cost is tokens over the table's smallest count. \
Training is tokens per seed. Oracle is the score had the label picked among a system's candidates: \
an upper bound, and no result."""
SELECTOR_LEGEND = """Each of a selector's graphs was run on every item; graph 0 is the best on dev. Best fixed is the \
one best on these items in hindsight, random is the mean of all, and oracle takes the best for each item."""


def render(board: Board, *, groups: bool = True, plots: Mapping[str, str] | None = None) -> str:
    """`plots` has the titles of pictures, by their paths."""
    parts = ["# Leaderboard"]
    for rows in board.tables:
        parts += _section(rows, groups)
    if board.tables:
        parts.append(LEGEND)
    parts += render_groups(board.embodied)
    if plots:
        parts += ["## Plots", *(f"![{escape(title)}]({path})" for path, title in plots.items())]
    if board.incomplete:
        parts += ["## Incomplete, and so not ranked", table([_unfinished(row) for row in board.incomplete])]
    if board.superseded:
        parts.append(f"{board.superseded} older run(s) of these rows are not shown.")
    return "\n\n".join(parts) + "\n"


def _section(rows: Sequence[Row], groups: bool) -> list[str]:
    manifest, items = rows[0].run.manifest, rows[0].summary.items
    first = _options(rows[0])
    shared = {name: value for name, value in first.items() if all(_options(r).get(name) == value for r in rows)}
    own = [{name: value for name, value in _options(row).items() if name not in shared} for row in rows]
    labels = _labels(rows, own)
    about = f"{items} {manifest.split} item(s); {manifest.engine}" + (f"; {listed(shared)}" if shared else "")
    oracle = any(row.summary.oracle is not None for row in rows)
    parts = [
        escape(f"{manifest.task} on {backbone_name(rows[0])}", prefix="## "),
        escape(f"{about}."),
        table([_cells(label, row, oracle=oracle) for label, row in zip(labels, rows, strict=True)]),
    ]
    remarks = [_notes(label, row, options) for label, row, options in zip(labels, rows, own, strict=True)]
    if any(remarks):
        parts.append("\n".join(filter(None, remarks)))
    if selectors := [_choices(label, row) for label, row in zip(labels, rows, strict=True) if row.summary.selection]:
        parts += [table(selectors), SELECTOR_LEGEND]
    if warning := too_few(items):
        parts.append(warning)
    if groups and (names := rows[0].summary.groups):
        by_group = [{"Group": name} for name in names]
        for label, row in zip(labels, rows, strict=True):
            for line in by_group:
                line[label] = f"{row.summary.groups[line['Group']]:.3f}"
        parts += ["### By subject or subtask", table(by_group)]
    return parts


def _cells(label: str, row: Row, *, oracle: bool) -> dict[str, str]:
    summary = row.summary
    low, high = summary.interval or (0, 1)
    training = summary.training.prompt_tokens + summary.training.completion_tokens
    return {
        "System": label,
        "Median": f"{summary.median:.3f}",
        "Interval": f"{low:.2f}-{high:.2f}",
        **({"Oracle": "-" if summary.oracle is None else f"{summary.oracle:.3f}"} if oracle else {}),
        **{name.capitalize(): f"{value:.3f}" for name, value in summary.metrics.items()},
        "Seeds": str(summary.seeds),
        "Latency": f"{summary.seconds:.2f} s",
        "Calls": f"{summary.calls:.1f}",
        "Tokens": f"{summary.tokens:,.0f}",
        "Token cost": f"{row.token_cost:.2f}" if row.token_cost else "-",
        "Training": f"{training:,}" if training else "-",
    }


def _choices(label: str, row: Row) -> dict[str, str]:
    selection = row.summary.selection
    assert selection
    return {
        "Selector of": label,
        "Its choice": f"{row.summary.median:.3f}",
        "Best fixed": f"{selection.best_fixed:.3f}",
        "Random": f"{selection.random:.3f}",
        "Oracle": f"{selection.oracle:.3f}",
        "Graph 0, 1, ...": " ".join(f"{score:.3f}" for score in selection.fixed),
        "Times picked": " ".join(map(str, selection.picks)),
    }


def _notes(label: str, row: Row, options: dict[str, Any]) -> str:
    found = notes(row, options, skip={"graph"} if row.summary.selection else ())
    return escape(f"{label}: {'; '.join(found)}.", prefix="- ") if found else ""


def _labels(rows: Sequence[Row], options: Sequence[dict[str, Any]]) -> list[str]:
    """The system's name, with the options that tell it from the other rows of that system."""
    labels = []
    for row, own in zip(rows, options, strict=True):
        peers = [other for peer, other in zip(rows, options, strict=True) if peer.summary.system == row.summary.system]
        swept = differing(own, peers)
        labels.append(row.summary.system + (f" ({listed(swept)})" if swept else ""))
    counts = Counter(labels)
    return [
        f"{label} [{row.run.manifest.fingerprint[:10]}]" if counts[label] > 1 else label
        for label, row in zip(labels, rows, strict=True)
    ]


def _unfinished(row: Row) -> dict[str, str]:
    summary = row.summary
    done = f"{summary.records}/{summary.items * summary.seeds}"
    return {"Run": row.run.folder.name, "Task": summary.task, "Backbone": summary.backbone, "Records": done}


def _options(row: Row) -> dict[str, Any]:
    return row.summary.options
