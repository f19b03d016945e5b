"""Plot score against tokens or dollars for the text track, with the Pareto front."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from swarmboard.harness.storage.format import differing
from swarmboard.report.document import printable
from swarmboard.report.front import AVERAGED, REPLAYED, main_rankings
from swarmboard.report.leaderboard import Board, ranking_key
from swarmboard.report.plots.canvas import COLOURS, Plot
from swarmboard.report.plots.labels import label_points
from swarmboard.report.rows import Row, group_by, model_key
from swarmboard.report.text_sections import by_backbone
from swarmboard.report.wording import backbone_name, table_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MARKERS = "osD^v"
ESTIMATED = " (estimated tokens)"


class Cost(NamedTuple):
    """What a plot's horizontal axis shows."""

    name: str
    of: Callable[[Row], float | None]


TOKENS = Cost("tokens", lambda row: row.summary.tokens)
DOLLARS = Cost("dollars", lambda row: row.dollars)


class CostPoint(NamedTuple):
    """One row's position in the plot, with the 95% interval of its score."""

    cost: float
    score: float
    interval: tuple[float, float]
    label: str


Panels = dict[str, tuple[list[CostPoint], list[CostPoint]]]
"""For each task, the points of its rows and the points of their equal-cost controls."""


def cost_plots(board: Board) -> Iterator[Plot]:
    """Yield the front page's plots, which average or combine the backbones, and then one plot for each backbone.

    A front-page plot shows dollars if all its rows have prices. If it would repeat a backbone's plot, that plot moves
    to the front page in its place.
    """
    tracks = main_rankings(board)
    averages = _main_plot(tracks.get(AVERAGED, []), board, ", averaged over models")
    yield from (replace(plot, is_main=True) for plot in averages)
    main = _main_plot(tracks.get(REPLAYED, []), board, " on recorded replies")
    main += _main_plot(tracks.get("text", []), board, "")
    others = [
        plot
        for tables in by_backbone(board.tables)
        for plot in _plot(f"Score against tokens on {backbone_name(tables[0][0])}", tables, board.controls, TOKENS)
    ]
    main = [next((other for other in others if other.data == plot.data), plot) for plot in main]
    yield from (replace(plot, is_main=True) for plot in main)
    yield from (plot for plot in others if plot not in main)


def _main_plot(tables: Sequence[Sequence[Row]], board: Board, ending: str) -> list[Plot]:
    cost = DOLLARS if all(row.dollars for rows in tables for row in rows if row.summary.tokens) else TOKENS
    return list(_plot(f"Score against {cost.name}{ending}", across_backbones(tables), board.controls, cost))


def across_backbones(tables: Sequence[Sequence[Row]]) -> list[list[Row]]:
    """Join the tables that differ only in their backbone."""
    rows = (row for table in tables for row in table)
    return list(
        group_by(rows, lambda row: (row.manifest.task, row.manifest.split, row.test_set_key, len(row.parts))).values()
    )


def _plot(title: str, tables: Sequence[Sequence[Row]], controls: Sequence[Row], cost: Cost) -> Iterator[Plot]:
    """Yield the plot of the tables that have at least two rows with a cost, if there are any."""
    panels: Panels = {}
    for name, table in zip(table_names(tables), tables, strict=True):
        several = len(set(map(model_key, table))) > 1
        own = [] if several else [row for row in controls if ranking_key(row) == ranking_key(table[0])]
        alone = not several and len({model_key(each[0]) for each in tables}) > 1
        if len(points := _points(table, cost, several)) > 1:
            controlled = _points([replace(row, stat=table[0].stat) for row in own], cost, several)
            panels[f"{name} on {backbone_name(table[0])}" if alone else name] = points, controlled
    if all_estimated := all(
        point.label.endswith(ESTIMATED) for own in panels.values() for part in own for point in part
    ):
        panels = {name: (_unmarked(points), _unmarked(votes)) for name, (points, votes) in panels.items()}
    if panels:
        axes = (
            f"{cost.name.capitalize()} per item" + ESTIMATED * all_estimated,
            f"{'Median' if tables[0][0].stat == 'median' else 'Mean'}, 95% interval",
        )
        yield Plot(title, (panels, axes), partial(_draw_costs, panels, axes))


def _unmarked(points: Sequence[CostPoint]) -> list[CostPoint]:
    return [point._replace(label=point.label.removesuffix(ESTIMATED)) for point in points]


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
    names = sorted({point.label for points, _ in panels.values() for point in points})
    crowded = (most := max(len(points) for points, _ in panels.values())) > 6
    across = min(len(panels), 2 if crowded or len(panels) == 4 else 3)
    down, (width, height) = -(-len(panels) // across), (5.2, 3.8) if crowded else (3.5, 2.8)
    scale = min(max(most / 11, 1), 2)  # many points need room for their labels
    figure.set_size_inches(scale * width * across, scale * height * down + 0.3)
    drawn = []
    for number, (task, (points, controls)) in enumerate(panels.items(), 1):
        axes, front, labels = figure.add_subplot(down, across, number), pareto_front(points), []
        xs, ys = [*(p.cost for p in front), points[-1].cost], [*(p.score for p in front), front[-1].score]
        axes.step(xs, ys, where="post", color="0.6", linewidth=1)
        if controls:
            axes.plot(
                [each.cost for each in controls], [each.score for each in controls], ":x", color="0.3", linewidth=1
            )
            name = "equal-cost votes" + ESTIMATED * any(point.label.endswith(ESTIMATED) for point in controls)
            labels.append((name, controls[-1].cost, controls[-1].score, "0.3"))
        for label, curve in group_by(points, lambda point: point.label).items():
            costs, scores, intervals, _ = zip(*curve, strict=True)
            colour, marker = COLOURS[names.index(label) % len(COLOURS)], MARKERS[names.index(label) % len(MARKERS)]
            axes.vlines(costs, *zip(*intervals, strict=True), color=colour, alpha=0.3)
            axes.plot(costs, scores, marker + "--" * (len(curve) > 1), color=colour, markersize=5)
            labels.append((printable(label), costs[-1], scores[-1], colour))
        axes.set(
            title=printable(task),
            xscale="log" if points[-1].cost > 4 * points[0].cost else "linear",
            xlabel=titles[0],
            ylabel=titles[1],
        )
        axes.margins(x=0.25, y=0.08)
        _set_ticks(axes, in_dollars=titles[0].lower().startswith(DOLLARS.name))
        drawn.append((axes, labels, [point[:2] for point in (*points, *controls)]))
    figure.draw_without_rendering()  # labels can be placed only when the panels' sizes are known
    figure.set_layout_engine("none")
    for each in drawn:
        label_points(*each)


def _set_ticks(axes: "Axes", *, in_dollars: bool) -> None:
    from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

    axes.xaxis.set_major_formatter(_dollar_tick if in_dollars else EngFormatter(sep=""))
    if axes.get_xscale() == "linear":
        axes.locator_params("x", nbins=4)
        return
    low, high = axes.get_xlim()
    span = high / low * (10 if in_dollars else 1)  # amounts in dollars are long, and so need more room
    steps = (1,) if span > 2000 else (1, 3) if span > 150 else (1, 2, 5)
    axes.xaxis.set(major_locator=LogLocator(subs=steps, numticks=12), minor_formatter=NullFormatter())
