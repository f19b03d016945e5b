"""Render a report as a LaTeX document. Its tables need only booktabs, so they can be pasted into a paper."""

import re
from collections.abc import Iterable

import pandas as pd

from swarmboard.report.document import Block, Bullets, Cell, Heading, Paragraph, Table, TableLine, printable

PREAMBLE = r"""\documentclass{article}
\usepackage[a4paper,landscape,margin=18mm]{geometry}
\usepackage{booktabs}
\setlength{\parindent}{0pt}
\setlength{\parskip}{8pt}
\raggedright
\begin{document}
\small"""
MOST_LINES = 30
"""A table with more lines than this is split into several, because LaTeX cannot break one across pages."""
SIGNS = {
    **{sign: f"\\{sign}" for sign in "&%$#_"},
    **{sign: f"{{{sign}}}" for sign in "[]*`"},  # braces stop a preceding \\ from taking them as arguments
    **{"\\": r"$\backslash$", "{": r"$\{$", "}": r"$\}$", "|": "$|$", "<": "$<$", ">": "$>$", "±": r"$\pm$"},
    **{"~": r"\~{}", "^": r"\^{}", '"': r"\texttt{\char34}", "†": r"$^\dagger$", "≈": r"$\approx$"},
}
TYPESET = re.compile(r"[ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")


def latex(blocks: Iterable[Block]) -> str:
    """Render blocks as a document that pdflatex compiles as it is. Pictures are left out."""
    return "\n\n".join(filter(None, [PREAMBLE, *map(_latex_block, blocks), r"\end{document}"])) + "\n"


def _latex_block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"\\{'sub' * (level - 1)}section*{{{escape_latex(text)}}}"
        case Paragraph(text, strong):
            return _latex_text(text, strong)
        case Bullets(items) if items:
            return "\n".join(
                [r"\begin{itemize}", *(rf"\item {escape_latex(item)}" for item in items), r"\end{itemize}"]
            )
        case Table(lines):
            starts = range(0, len(lines), MOST_LINES)
            whole: list[TableLine] = [dict(zip(block.headers, line, strict=True)) for line in block.cells]
            return "\n\n".join(tabular(Table(whole[at : at + MOST_LINES])) for at in starts)
    return ""


def tabular(table: Table) -> str:
    """Render a table alone, with no float or caption, so that a paper can `\\input` it."""
    frame = pd.DataFrame(
        [list(map(_latex_cell, line)) for line in table.cells], columns=list(map(escape_latex, table.headers))
    )
    columns = "".join(side[0] for side in table.alignment)
    return str(frame.to_latex(index=False, escape=False, column_format=columns)).strip()


def _latex_cell(cell: Cell) -> str:
    if cell.latex:
        return f"{{{cell.latex}}}"
    return rf"\textit{{{escape_latex(cell.text)}}}" if cell.light else _latex_text(cell.text, cell.strong)


def _latex_text(text: str, strong: bool) -> str:
    return rf"\textbf{{{escape_latex(text)}}}" if strong else escape_latex(text)


def escape_latex(text: str) -> str:
    """Escape text for LaTeX. A character that the standard fonts lack is written as its code point."""
    return "".join(
        SIGNS.get(sign) or (sign if TYPESET.match(sign) else f"(U+{ord(sign):04X})") for sign in printable(text)
    )
