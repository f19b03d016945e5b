"""Render a report as Markdown that also reads well in a terminal."""

import re
import textwrap
from collections.abc import Iterable

from tabulate import tabulate

from swarmboard.report.document import Block, Bullets, Cell, Heading, Links, Paragraph, Picture, Table, printable

FILE = "leaderboard.md"
WIDTH = 120


def markdown(blocks: Iterable[Block]) -> str:
    """Render blocks as Markdown, with aligned tables and wrapped paragraphs."""
    return "\n\n".join(filter(None, map(_markdown_block, blocks))) + "\n"


def _markdown_block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {escape_markdown(text)}"
        case Paragraph(text, strong):
            return _wrapped(_bold(escape_markdown(text), strong))
        case Bullets(items):
            return "\n".join(_wrapped(escape_markdown(item), "- ") for item in items)
        case Picture(title, path):
            return f"![{escape_markdown(title)}]({path})"
        case Links(opening, pages):
            return opening + ",".join(f"\n[{escape_markdown(text)}]({path})" for text, path in pages) + "."
    return _table(block)


def _table(table: Table) -> str:
    lines = [[_cell(cell) for cell in line] for line in table.cells]
    # The headings go in as an ordinary line, because tabulate would pad real headers.
    text = tabulate(
        [list(map(escape_markdown, table.headers)), *lines], (), "pipe", colalign=table.alignment, disable_numparse=True
    )
    rule, head, *body = text.split("\n")
    return "\n".join([head, rule, *body])


def _wrapped(text: str, bullet: str = "") -> str:
    """Wrap a paragraph, and escape the start of any line that Markdown would read as a heading, list or rule."""
    lines = textwrap.wrap(text, WIDTH - len(bullet), break_long_words=False, break_on_hyphens=False)
    safe = (re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+=#]+(?: |$)))", r"\1\\", line) for line in lines)
    return bullet + f"\n{' ' * len(bullet)}".join(safe)


def _cell(cell: Cell) -> str:
    text = escape_markdown(cell.text)
    return f"*{text}*" if cell.light else _bold(text, cell.strong)


def _bold(text: str, strong: bool) -> str:
    return f"**{text}**" if strong else text


def escape_markdown(text: str) -> str:
    """Escape text for Markdown. An underscore within a word is not markup, so it is left alone."""
    return re.sub(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
