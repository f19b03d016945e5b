"""Render a report as the viewer's first HTML page, which is readable without JavaScript."""

import json
from collections.abc import Iterable
from html import escape

from swarmboard.report.document import Block, Bullets, Cell, Heading, Links, Paragraph, Picture, printable

MARKER = '<meta name="generator" content="swarmboard">'
"""The tag that identifies a page as a leaderboard, which may be overwritten."""
PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'self' file:; img-src 'self' file: data:">
{marker}
<title>Leaderboard</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="viewer.css">
<script defer src="data/runs.js"></script>
<script defer src="viewer.js"></script>
</head>
<body>
<main id="board">
{board}
</main>
<main id="detail" hidden></main>
</body>
</html>
"""


def page(blocks: Iterable[Block]) -> str:
    """Render blocks as a complete HTML page."""
    return PAGE.format(marker=MARKER, board="\n".join(filter(None, map(_html_block, blocks))))


def _html_block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return _tag(f"h{level}", _text(text))
        case Paragraph(text, strong):
            return _tag("p", _cell(Cell(text, strong)))
        case Bullets(items):
            return _tag("ul", *(_tag("li", _text(item)) for item in items)) if items else ""
        case Picture(title, path):
            return f'<a class="plot" href="{path}"><img src="{path}" alt="{_text(title)}" loading="lazy"></a>'
        case Links():
            return ""
    head = _tag("tr", *(_header(header, block.legends.get(header)) for header in block.headers))
    body = (_tag("tr", *(_data_cell(cell) for cell in line)) for line in block.cells)
    return f'<div class="scroll">{_tag("table", _tag("thead", head), _tag("tbody", *body))}</div>'


def _header(text: str, legend: str | None) -> str:
    tooltip = f' title="{_text(legend)}"' if legend else ""
    return f"<th{tooltip}>{_text(text)}</th>"


def _data_cell(cell: Cell) -> str:
    number = "" if cell.number is None else f' data-number="{json.dumps(round(cell.number, 6))}"'
    return f"<td{number}>{_cell(cell)}</td>"


def _cell(cell: Cell) -> str:
    text = _tag("strong" if cell.strong else "em", _text(cell.text)) if cell.strong or cell.light else _text(cell.text)
    return f'<a href="#run={cell.run}">{text}</a>' if cell.run else text


def _text(text: str) -> str:
    return escape(printable(text))


def _tag(name: str, *content: str) -> str:
    return f"<{name}>{''.join(content)}</{name}>"
