"""Render the pages of a report as the viewer's HTML document, which is readable without JavaScript."""

import json
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from html import escape

from swarmboard.report.document import (
    Block,
    Bullets,
    Cell,
    Heading,
    Links,
    Paragraph,
    Picture,
    Table,
    file_names,
    printable,
)
from swarmboard.report.formats.markdown import FILE

MARKER = '<meta name="generator" content="swarmboard">'
"""The tag that identifies a page as a leaderboard, which may be overwritten."""
DOCUMENT = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'self' file:; img-src 'self' file: data:">
{marker}
<title>Leaderboard</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="viewer.css?v={version}">
<script defer src="data/runs.js?v={version}"></script>
<script defer src="viewer.js?v={version}"></script>
</head>
<body>
<nav id="contents" class="controls" aria-label="Contents">{contents}</nav>
<noscript><p>Without JavaScript, all pages follow each other here, and a score does not open its items.</p></noscript>
<main id="board">
{pages}
</main>
<main id="detail" hidden></main>
</body>
</html>
"""


def page_name(path: str) -> str:
    """Return the name by which the viewer's addresses know the page that Markdown has at `path`."""
    return posixpath.normpath(path).removesuffix(".md")


def html_document(pages: Mapping[str, Sequence[Block]], version: str) -> str:
    """Render pages, each of which starts with its title, as one HTML document with contents.

    Args:
        pages: The blocks of each page, by its path. Their links and pictures are relative to that path.
        version: A hash of the other files. It goes into their addresses, so that a browser cannot use older copies.
    """
    titles = {path: title.text for path, (title, *_) in pages.items() if isinstance(title, Heading)}
    contents = "\n".join(_link(f"page={page_name(path)}", _text(title)) for path, title in titles.items())
    sections = []
    for path, blocks in pages.items():
        name, body = page_name(path), "\n".join(filter(None, _page(path, blocks, version)))
        sections.append(f'<section class="page" id="page={name}" data-page="{name}">\n{body}\n</section>')
    return DOCUMENT.format(marker=MARKER, version=version, contents=contents, pages="\n".join(sections))


def _page(path: str, blocks: Sequence[Block], version: str) -> Iterator[str]:
    """Yield the elements of a page. A task's page lists its sections, and has a place for its interactive plot."""
    folder, name = posixpath.dirname(path), page_name(path)
    headings = {at: each.text for at, each in enumerate(blocks) if isinstance(each, Heading) and each.level == 2}
    anchors = {at: f"page={name}&at={slug}" for at, slug in zip(headings, file_names(headings.values()), strict=True)}
    is_front = path == FILE
    for at, block in enumerate(blocks):
        match block:
            case Heading(text, 1):
                listed = (_tag("li", _link(anchors[each], _text(title))) for each, title in headings.items())
                contents = _tag("ul", *listed) if len(headings) > 1 and not is_front else ""
                yield f'{_tag("h1", _text(text))}\n<div class="tools controls">{contents}</div>'
                yield '<div class="chart"></div>' * bool(folder)
            case Heading(text, 2):
                yield f'<h2 id="{escape(anchors[at])}">{_text(text)}</h2>'
            case Picture(title, target):
                source = f"{posixpath.normpath(posixpath.join(folder, target))}?v={version}"
                picture = (
                    f'<a class="plot" href="{source}"><img src="{source}" alt="{_text(title)}" loading="lazy"></a>'
                )
                yield f'<div class="chart">{picture}</div>' if is_front else picture
            case Links(opening, targets):
                links = (_link(f"page={page_name(target)}", _text(text)) for text, target in targets)
                yield _tag("p", _text(opening), " ", ", ".join(links), ".") * is_front  # the others only lead back
            case _:
                yield _html_block(block)


def _html_block(block: Heading | Paragraph | Bullets | Table) -> str:
    match block:
        case Heading(text, level):
            return _tag(f"h{level}", _text(text))
        case Paragraph(text, strong):
            return _tag("p", _cell(Cell(text, strong)))
        case Bullets(items):
            return _tag("ul", *(_tag("li", _text(item)) for item in items)) if items else ""
    sides = [' class="text"' * bool(at and side == "left") for at, side in enumerate(block.alignment)]
    head = _tag("tr", *map(_header, block.headers, map(block.legends.get, block.headers), sides))
    body = (_tag("tr", *map(_data_cell, line, sides)) for line in block.cells)
    return f'<div class="scroll">{_tag("table", _tag("thead", head), _tag("tbody", *body))}</div>'


def _header(text: str, legend: str | None, side: str) -> str:
    tooltip = f' title="{_text(legend)}"' if legend else ""
    return f"<th{side}{tooltip}>{_text(text)}</th>"


def _data_cell(cell: Cell, side: str) -> str:
    number = "" if cell.number is None else f' data-number="{json.dumps(round(cell.number, 6))}"'
    return f"<td{side}{number}>{_cell(cell)}</td>"


def _cell(cell: Cell) -> str:
    text = _tag("strong" if cell.strong else "em", _text(cell.text)) if cell.strong or cell.light else _text(cell.text)
    return _link(f"run={cell.run}" + f"&vs={cell.against}" * bool(cell.against), text) if cell.run else text


def _link(address: str, content: str) -> str:
    return f'<a href="#{escape(address)}">{content}</a>'


def _text(text: str) -> str:
    return escape(printable(text))


def _tag(name: str, *content: str) -> str:
    return f"<{name}>{''.join(content)}</{name}>"
