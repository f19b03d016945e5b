"""Draw plots as SVG, PDF or PNG files whose bytes are the same every time."""

import io
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from swarmboard.harness.util.hashing import digest
from swarmboard.report.document import file_names, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FOLDER, CREATOR = "plots", "swarmboard leaderboard"
"""`CREATOR` is written into each file, and marks it as one that a later leaderboard may remove."""
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
"""Okabe and Ito's colours, which people with colour blindness can tell apart. Their yellow is too pale on white."""
SETTINGS = {
    "axes.prop_cycle": f"cycler(color={[colour[1:] for colour in COLOURS]})",
    "svg.hashsalt": CREATOR,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # publishers refuse matplotlib's default, Type 3
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "figure.constrained_layout.use": True,
}


@dataclass(frozen=True)
class Plot:
    """A plot that is drawn only when its file is needed."""

    title: str
    data: object
    """Everything that the plot shows, as JSON-like values."""
    draw: Callable[["Figure"], None]
    task: str = ""
    """The task on whose page it belongs, if it is of a single task."""
    is_main: bool = False
    """Whether it belongs on the front page."""

    @property
    def stamp(self) -> str:
        """A hash of the title and data, stored in the file. `--check` compares it, as bytes vary with matplotlib."""
        return f"{CREATOR} {digest(self.title, self.data)}"

    def render(self, kind: str) -> bytes:
        """Draw the plot, and return the content of its "svg", "pdf" or "png" file. Only SVG has the title in it."""
        from matplotlib import style
        from matplotlib.figure import Figure

        with style.context(["default", SETTINGS]), warnings.catch_warnings(), io.BytesIO() as file:
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer's fonts draw the text
            figure = Figure()
            if kind == "svg":  # a paper gives its figures captions
                figure.suptitle(printable(self.title), wrap=True)
            self.draw(figure)
            undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind, {})
            figure.savefig(file, format=kind, dpi=200, metadata={**undated, "Creator": self.stamp})
            return file.getvalue()


def by_path(plots: Sequence[Plot], kind: str = "svg") -> dict[str, Plot]:
    """Give each plot a distinct file path, made from its title."""
    names = file_names(plot.title.replace(" back end", "") for plot in plots)
    return {f"{FOLDER}/{name}.{kind}": plot for name, plot in zip(names, plots, strict=True)}
