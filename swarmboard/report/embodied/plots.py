"""Drawing the charts, as SVG files that are the same every time."""

import io
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from swarmboard.harness.files import write_atomically
from swarmboard.report.embodied.charts import RETURN, Chart, Line, make_charts
from swarmboard.report.embodied.groups import Group, distinct_rows
from swarmboard.report.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

FOLDER = "plots"
CREATOR = "swarmboard leaderboard"
"""Marks a file as ours to remove."""
SETTINGS = {
    "svg.hashsalt": CREATOR,
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
}
DASHES = ("-", "--", "-.")
PANEL_INCHES, LEAST_WIDTH, LEGEND_LINE_INCHES, CHARACTER_INCHES = (3.2, 2.4), 6.4, 0.2, 0.07

Styles = Mapping[str, Mapping[str, Any]]


def write_plots(groups: Sequence[Group], out: Path) -> dict[str, str]:
    """Returns each file's title by its path within `out`. Our files from earlier boards are removed."""
    charts = make_charts(distinct_rows(groups))
    styles, titles = _styles(charts), {}
    for number, chart in enumerate(charts):
        alike = sum(other.name == chart.name for other in charts[:number])
        path = f"{FOLDER}/{chart.name}{f'.{alike}' if alike else ''}.svg"
        write_atomically(out / path, _svg(chart, styles))
        titles[path] = chart.title
    for file in (out / FOLDER).glob("*.svg"):
        if f"{FOLDER}/{file.name}" not in titles and file.is_file() and CREATOR.encode() in file.read_bytes():
            file.unlink()
    return titles


def _styles(charts: Sequence[Chart]) -> Styles:
    """By label, so that a row looks the same in every plot. After ten colours, the dashes change."""
    lines = [line for chart in charts for line in chart.lines]
    ranked = sorted({line.label for line in lines if not line.ceiling})
    styles = {
        name: {"color": f"C{n % 10}", "linestyle": DASHES[n // 10 % len(DASHES)]} for n, name in enumerate(ranked)
    }
    return styles | {line.label: {"color": "black", "linestyle": ":"} for line in lines if line.ceiling}


def _svg(chart: Chart, styles: Styles) -> bytes:
    from matplotlib import style

    with style.context(["default", SETTINGS]), warnings.catch_warnings(), io.BytesIO() as file:
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer's fonts draw the text
        _figure(chart, styles).savefig(file, format="svg", metadata={"Date": None, "Creator": CREATOR})
        return file.getvalue()


def _figure(chart: Chart, styles: Styles) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.ticker import EngFormatter

    scenes = sorted({line.scene for line in chart.lines})
    measures = list(dict.fromkeys(line.measure for line in chart.lines))
    names = [name for name in styles if any(line.label == name for line in chart.lines)]
    entry = CHARACTER_INCHES * max(map(len, names)) + 0.7
    width = max(PANEL_INCHES[0] * len(scenes), LEAST_WIDTH, entry)
    columns = int(width // entry)
    height = PANEL_INCHES[1] * len(measures) + LEGEND_LINE_INCHES * -(-len(names) // columns) + 0.8
    figure = Figure((width, height), layout="constrained")
    panels = figure.subplots(len(measures), len(scenes), sharex="col", sharey="row", squeeze=False)
    for line in sorted(chart.lines, key=lambda line: line.label):
        panel = panels[measures.index(line.measure), scenes.index(line.scene)]
        _draw(panel, line, styles[line.label], marked=bool(chart.x_ticks))
    for panel, measure in zip(panels[:, 0], measures, strict=True):
        panel.set(ylabel=measure, **({} if measure == RETURN else {"ylim": (-0.03, 1.03)}))
    for top, bottom, scene in zip(panels[0], panels[-1], scenes, strict=True):
        top.set_title(printable(scene))
        bottom.set(xlabel=chart.x_label, **({"xticks": chart.x_ticks} if chart.x_ticks else {"xlim": (0, None)}))
        bottom.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.suptitle(f"{printable(chart.title)}\nMedian and range over seeds")
    handles = [Line2D([], [], **styles[name]) for name in names]
    figure.legend(handles, list(map(printable, names)), loc="outside lower center", ncols=columns, frameon=False)
    return figure


def _draw(panel: "Axes", line: Line, style: Mapping[str, Any], *, marked: bool) -> None:
    low, middle, high = (figure(line.seeds, axis=0) for figure in (np.nanmin, np.nanmedian, np.nanmax))
    panel.fill_between(line.x, low, high, color=style["color"], alpha=0.15, linewidth=0)
    panel.plot(line.x, middle, marker="o" if marked or len(line.x) == 1 else "", markersize=4, **style)
