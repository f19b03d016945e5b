"""Plot score against tokens or dollars for the text track, with the Pareto front."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from swarmboard.harness.storage.format import differing
from swarmboard.report.document import printable
from swarmboard.report.leaderboard import Board, ranking_key
from swarmboard.report.plots.canvas import Plot
from swarmboard.report.rows import Row, group_by, model_key
from swarmboard.report.wording import backbone_name, table_names

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
"""Okabe and Ito's colours, which people with colour blindness can tell apart. Their yellow is too pale on white."""
MARKERS, PANELS_ACROSS = "osD^v", 3
ESTIMATED = " (estimated tokens)"


class Cost(NamedTuple):
    """What a plot's horizontal axis shows."""

    axis: str
    of: Callable[[Row], float | None]


TOKENS = Cost("Tokens per item", lambda row: row.summary.tokens)
DOLLARS = Cost("Dollars per item", lambda row: row.dollars)


class CostPoint(NamedTuple):
    """One row's position in the plot, with the 95% interval of its score."""

    cost: float
    score: float
    interval: tuple[float, float]
    label: str


Panels = dict[str, tuple[list[CostPoint], list[CostPoint]]]
"""For each task, the points of its rows and the points of their equal-cost controls."""


def cost_plots(board: Board) -> Iterator[Plot]:
    """Yield a plot by tokens for each model, and one by dollars for all models, with a panel for each task."""
    for tables in group_by(board.tables, lambda table: model_key(table[0])).values():
        yield from _plot(f"Score against tokens on {backbone_name(tables[0][0])}", tables, board.controls, TOKENS)
    priced = (row for table in board.tables for row in table if row.dollars)
    by_task = group_by(priced, lambda row: (row.manifest.task, row.manifest.split, row.test_set_key))
    yield from _plot("Score against dollars", list(by_task.values()), board.controls, DOLLARS)


def _plot(title: str, tables: Sequence[Sequence[Row]], controls: Sequence[Row], cost: Cost) -> Iterator[Plot]:
    """Yield the plot of the tables that have at least two rows with a cost, if there are any."""
    panels: Panels = {}
    several = len({backbone_name(row) for table in tables for row in table}) > 1
    for name, table in zip(table_names(tables), tables, strict=True):
        own = [] if several else [row for row in controls if ranking_key(row) == ranking_key(table[0])]
        if len(points := _points(table, cost, several)) > 1:
            panels[name] = points, _points([replace(row, stat=table[0].stat) for row in own], cost, several)
    if panels:
        axes = cost.axis, f"{'Median' if tables[0][0].stat == 'median' else 'Mean'}, 95% interval"
        yield Plot(title, (panels, axes), partial(_draw_costs, panels, axes))


def pareto_front(points: Sequence[CostPoint]) -> list[CostPoint]:
    """Return the points that score higher than every point that costs as little, cheapest first."""
    front: list[CostPoint] = []
    for point in sorted(points, key=lambda point: (point.cost, -point.score)):
        if not front or point.score > front[-1].score:
            front.append(point)
    return front


def _points(rows: Sequence[Row], cost: Cost, with_backbone: bool) -> list[CostPoint]:
    """Turn rows into points. The rows of a sweep over one option share a label, so that they are drawn as a curve."""
    named = []
    for (system, backbone), own in group_by(rows, lambda row: (row.manifest.system, backbone_name(row))).items():
        options = [row.manifest.options for row in own]
        swept = differing(options[0], options)
        is_curve = len(own) > 2 and len(swept) == 1 and not any(row.suite_label for row in own)
        suffix = f" on {backbone}" * with_backbone
        named += [(row, (f"{system}, by {min(swept)}" if is_curve else row.label) + suffix) for row in own]
    estimated = {label for row, label in named if row.tokens_estimated}
    return sorted(
        CostPoint(amount, row.score, row.summary.interval or (0, 1), label + ESTIMATED * (label in estimated))
        for row, label in named
        if (amount := cost.of(row))
    )


def _dollar_tick(dollars: float, _: float) -> str:
    return f"{dollars:.10f}".rstrip("0").rstrip(".")


def _draw_costs(panels: Panels, titles: tuple[str, str], figure: "Figure") -> None:
    from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

    labels = sorted({point.label for points, _ in panels.values() for point in points})
    across, down = min(len(panels), PANELS_ACROSS), -(-len(panels) // PANELS_ACROSS)
    figure.set_size_inches(3.4 * across + 1.6 + 0.07 * max(map(len, labels)), max(2.8 * down, 0.2 * len(labels)) + 0.6)
    keys = {}
    for number, (task, (points, controls)) in enumerate(panels.items(), 1):
        axes, front = figure.add_subplot(down, across, number), pareto_front(points)
        xs, ys = [*(p.cost for p in front), points[-1].cost], [*(p.score for p in front), front[-1].score]
        [keys["Pareto front"]] = axes.step(xs, ys, where="post", color="0.5", linewidth=1)
        if controls:
            xs, ys = [point.cost for point in controls], [point.score for point in controls]
            name = "equal-cost controls" + ESTIMATED * any(point.label.endswith(ESTIMATED) for point in controls)
            [keys[name]] = axes.plot(xs, ys, ":x", color="black", linewidth=1)
        for label, curve in group_by(points, lambda point: point.label).items():
            costs, scores, intervals, _ = zip(*curve, strict=True)
            colour, marker = COLOURS[labels.index(label) % len(COLOURS)], MARKERS[labels.index(label) % len(MARKERS)]
            axes.vlines(costs, *zip(*intervals, strict=True), color=colour, alpha=0.4)
            [keys[printable(label)]] = axes.plot(costs, scores, marker + "--" * (len(curve) > 1), color=colour)
        axes.set(title=printable(task), xscale="log", xlabel=titles[0], ylabel=titles[1])
        in_dollars = titles[0] == DOLLARS.axis  # such labels are long, so a wide range gets fewer
        subs = (1,) if in_dollars and points[-1].cost > 20 * points[0].cost else (1, 2, 5)
        axes.xaxis.set(major_locator=LogLocator(subs=subs, numticks=12), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter(_dollar_tick if in_dollars else EngFormatter(sep=""))
    figure.legend(keys.values(), keys.keys(), loc="outside right center", frameon=False)
