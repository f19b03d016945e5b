"""Plot what a swarm learned: its graphs, its training curves, and which graph wins on which item."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from swarmboard.report.document import printable
from swarmboard.report.plots.canvas import Plot
from swarmboard.report.rows import Row, group_by
from swarmboard.report.swarm_artifacts import OUT, Swarm, swarms_of
from swarmboard.report.wording import backbone_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GRAPHS_ACROSS, SMOOTHED_SHARE, MOST_NAMED_ITEMS = 4, 0.1, 40
ARROW = {"arrowstyle": "-|>", "shrinkA": 11, "shrinkB": 11, "connectionstyle": "arc3,rad=.1"}


def swarm_plots(table: Sequence[Row]) -> Iterator[Plot]:
    """Yield the plots of a table's swarms. Rows that share a training, as in a sweep of prices, share its plots."""
    trained = ((row, swarms) for row in table if (swarms := swarms_of(row.run)))
    for alike in group_by(trained, lambda each: (each[0].manifest.system, repr(each[1]))).values():
        row, swarms = alike[0]
        (seed, fold), first = next(iter(swarms.items()))
        name = row.label if len(alike) == 1 else f"{row.manifest.system} ({len(alike)} rows)"
        about = f", {row.manifest.task} on {backbone_name(row)}"
        one = f"{about}, seed {seed}" + f", fold {fold}" * (len({each for _, each in swarms}) > 1)
        yield Plot(f"Learned graphs: {name}{one}", first, partial(_draw_graphs, first))
        if first.rewards:
            trainings, epochs = list(swarms.values()), row.manifest.options.get("epochs")
            draw = partial(_draw_curves, trainings, epochs if type(epochs) is int else 0)
            yield Plot(f"Training: {name}{about}", trainings, draw)
        for row, _ in alike:
            records = (record for record in row.run.records() if (record.seed, record.fold) == (seed, fold))
            if choices := sorted((r.choice.scores, r.choice.picked, r.item) for r in records if r.choice):
                yield Plot(f"Which graph wins: {row.label}{one}", choices, partial(_draw_wins, choices[::-1]))


def _draw_graphs(swarm: Swarm, figure: "Figure") -> None:
    learned = (node for each in swarm.used for edge in each.graph for node in edge)
    nodes = list(dict.fromkeys([*(node for chain in swarm.agents for node in chain), OUT, *learned]))
    turns = np.linspace(0, 2 * np.pi, len(nodes), endpoint=False)
    places = dict(zip(nodes, zip(-np.sin(turns), np.cos(turns), strict=True), strict=True))
    across, down = min(len(swarm.used), GRAPHS_ACROSS), -(-len(swarm.used) // GRAPHS_ACROSS)
    figure.set_size_inches(max(3 * across, 6), 3 * down + 0.8)
    figure.supxlabel("Blue edges are learned. Grey ones are fixed, and join the nodes of one agent.", size=9)
    for number, candidate in enumerate(swarm.used):
        axes = figure.add_subplot(down, across, number + 1)
        for node, place in places.items():
            axes.plot(*place, "o", color="0.9", markersize=22)
            axes.text(*place, printable(node), ha="center", va="center", size=8)
        for edges, colour in ((swarm.fixed, "0.7"), (candidate.graph, "C0")):
            for parent, child in edges:
                axes.annotate("", places[child], places[parent], arrowprops=ARROW | {"color": colour})
        axes.set(title=f"Graph {number}, dev score {np.mean(candidate.dev_scores):.2f}", aspect="equal")
        axes.set(xlim=(-1.2, 1.2), ylim=(-1.2, 1.2))
        axes.axis("off")


def _draw_curves(swarms: Sequence[Swarm], length: int, figure: "Figure") -> None:
    """Draw the reward at each step of the edge search, and the selector's loss at each epoch.

    A selector that tries several losses lists their trainings one after another, each with `length` epochs.
    """
    from matplotlib.ticker import MaxNLocator

    length = length if length > 0 else max(len(swarm.epochs) for swarm in swarms) or 1
    tuned = [swarm.epochs[at : at + length] for swarm in swarms for at in range(0, len(swarm.epochs), length)]
    figure.set_size_inches(8 if tuned else 6, 3.2)
    edges, *selector = figure.subplots(1, 1 + bool(tuned), squeeze=False)[0]
    window = max(round(SMOOTHED_SHARE * len(swarms[0].rewards)), 1)
    for swarm in (swarm for swarm in swarms if swarm.rewards):
        smooth = np.convolve(swarm.rewards, np.ones(window) / window, "valid")
        edges.plot(np.arange(len(smooth)) + window, smooth, "-o" if len(smooth) < 3 else "-", color="C0", alpha=0.6)
    edges.set(title="Edges, by seed and fold", xlabel="Step", ylabel=f"Reward, mean of {window}", ylim=(-0.03, 1.03))
    for axes in selector:
        for epochs in tuned:
            numbers = range(1, len(epochs) + 1)
            keys = axes.plot(numbers, [each.train_loss for each in epochs], "C0.-", alpha=0.6)
            keys += axes.plot(numbers, [each.dev_loss for each in epochs], "C1.-", alpha=0.6)
        axes.set(title="Selector", xlabel="Epoch", ylabel="Loss")
        axes.legend(keys, ["train", "dev"], frameon=False)
    for axes in (edges, *selector):
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


def _draw_wins(choices: Sequence[tuple[list[float], int, str]], figure: "Figure") -> None:
    scores, picks, items = zip(*choices, strict=True)
    by_graph = list(zip_longest(*scores, fillvalue=np.nan))
    figure.set_size_inches(8, 2 + 0.3 * len(by_graph))
    axes = figure.subplots()
    shades = axes.imshow(by_graph, "Blues", vmin=0, vmax=1.3, aspect="auto", interpolation="none")
    axes.plot(picks, ".", color="C1", markersize=6 if len(items) < 150 else 2, rasterized=len(items) >= 150)
    axes.set(
        ylabel="Graph", yticks=range(len(by_graph)), xlabel="Items, sorted by score. A dot marks the selector's pick."
    )
    if len(items) <= MOST_NAMED_ITEMS:
        axes.set_xticks(range(len(items)), map(printable, items), rotation=90, size=7)
    axes.grid(False)
    figure.colorbar(shades, label="Score", ticks=(0, 0.5, 1), boundaries=np.linspace(0, 1, 21))
