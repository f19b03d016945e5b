"""The blocks that a report is made of. They hold plain text, which each format escapes in its own way."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Heading:
    """A heading. Level 1 is the report's title."""

    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    """A paragraph, in bold if `strong` is set."""

    text: str
    strong: bool = False


@dataclass(frozen=True)
class Bullets:
    """A bulleted list. An empty one is not shown."""

    items: Sequence[str]


@dataclass(frozen=True)
class Cell:
    """A table cell that has more than its text."""

    text: str
    strong: bool = False
    """Whether the text is bold."""
    run: str | None = None
    """The id of the row whose items the cell links to, in formats that have links."""
    number: float | None = None
    """The value by which the viewer sorts the cell. Without one, it reads a number from the start of the text."""
    light: bool = False
    """Whether the text is in italics, which is a lighter mark than bold."""
    latex: str = ""
    """LaTeX that the user has given for the cell. That format writes it as it is, in place of the text."""
    against: str | None = None
    """The id of a second row. The cell then links to the items on which the two rows differ."""


@dataclass(frozen=True)
class Table:
    """A table whose first column names each line."""

    lines: Sequence[dict[str, str | Cell]]
    """Each line's cells, by heading. A cell that a line lacks is shown as a dash."""
    legends: Mapping[str, str] = field(default_factory=dict)
    """The sentence that explains each column, by heading. The viewer shows it beside the heading."""

    @property
    def headers(self) -> list[str]:
        """The headings of all lines, in the order in which they first appear."""
        return list(dict.fromkeys(header for line in self.lines for header in line))

    @property
    def alignment(self) -> list[str]:
        """The side to which each column is aligned: "left" for names, and "right" for figures."""
        return [
            "right" if at and name not in ("Backbone", "Against") else "left" for at, name in enumerate(self.headers)
        ]

    @property
    def cells(self) -> list[list[Cell]]:
        """Each line's cells, in the order of `headers`."""
        headers = self.headers
        values = ([line.get(header, "-") for header in headers] for line in self.lines)
        return [[value if isinstance(value, Cell) else Cell(value) for value in line] for line in values]


@dataclass(frozen=True)
class Picture:
    """A plot, given by its path relative to the report."""

    title: str
    path: str


@dataclass(frozen=True)
class Links:
    """A sentence that ends in links to other pages."""

    opening: str
    pages: Sequence[tuple[str, str]]
    """The text of each link, and its path relative to the report."""


Block = Heading | Paragraph | Bullets | Table | Picture | Links
TableLine = dict[str, str | Cell]
"""The cells of one line of a table, by heading."""


def file_names(titles: Iterable[str]) -> list[str]:
    """Make a distinct and harmless file name, without a suffix, from each title."""
    names, counts = [], Counter[str]()
    for title in titles:
        name = re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")[:100] or "untitled"
        names.append(f"{name}.{counts[name]}" if counts[name] else name)
        counts[name] += 1
    return names


def printable(text: str) -> str:
    """Replace line breaks and other unprintable characters with spaces."""
    return "".join(character if character.isprintable() else " " for character in text)
