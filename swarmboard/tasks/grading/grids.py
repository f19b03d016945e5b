"""Parsing and drawing the 5 x 5 board of a mini crossword.

A board is a string of 25 characters, row by row, with "_" for a blank. A slot is a row (h1 to h5) or a column (v1 to
v5).
"""

import re
from collections.abc import Iterable

SIZE = 5
BLANK = "_"
EMPTY = BLANK * SIZE**2
SLOTS = {
    **{f"h{line + 1}": range(line * SIZE, (line + 1) * SIZE) for line in range(SIZE)},
    **{f"v{line + 1}": range(line, SIZE**2, SIZE) for line in range(SIZE)},
}

LABEL = re.compile(r"^(?:(?:row ?)?[1-5][.:)]|(?:answer|output|grid):|- (?=\w{5}\b)) *| *\(h[1-5]\)$", re.IGNORECASE)
ROW = re.compile(r"[A-Za-z_.?#-](?: [A-Za-z_.?#-]){2,}|[A-Za-z_]{5}|[A-Z_]{3,8}")
FIVE_ROWS = re.compile(r"[A-Z_]{5}(?: [A-Z_]{5}){4}")
TABLE_RULE = re.compile(r"[-:= ]*[|+][-:=|+ ]*")
COLUMNS_HEADING = re.compile(r"\W*(?:down|columns?|vertical)\b", re.IGNORECASE)
# A word for one slot, as in "h1. WORD" or "h1. the clue: WORD".
ENTRY = re.compile(r"\b([hv][1-5])\b[.:)]? *(?:.*(?::| -|->|=) *)?([a-z]{5}|[a-z](?: [a-z]){4})\.? *(?:\(.*)?$", re.I)
# The same in any other layout, such as a row of a table, if the line opens with the slot and the word is in capitals.
IN_CAPITALS = re.compile(
    r"\W*(?:\d+[.)] *)?([hHvV][1-5])\b.*?(?<![\w\[-])(?<![Nn]ot )([A-Z]{5}|[A-Z](?:[ -][A-Z]){4})(?![\w-]| [A-Z_]\b)"
)
CONFIDENCE = re.compile(
    r"[(\[,|:-] *(?:confidence(?: level)?:? *)?(certain|high|medium|low)\b(?= confidence| *[)\].|;-]|$)", re.IGNORECASE
)
LAYOUTS = {
    r"(?i)\b(?:([1-5])[ -]across|(?:row|horizontal) ([1-5]))\b": r"h\1\2",
    r"(?i)\b(?:([1-5])[ -]down|(?:column|vertical) ([1-5]))\b": r"v\1\2",
    r"(?<=\))[,;] (?=[hv][1-5]\b)": "\n",
    r"(?m)^([^\w\n]*+[hv][1-5]\b(?:(?![A-Z]{5}).)*+)\n- (?=[A-Z]{5}\b)": r"\1: ",
}
"""Other names for slots, several words on one line, and a word below its clue, each with its usual form."""
MARKUP = re.compile(r"[*`\"{}$\u201c\u201d]|\\(?:text(?:bf|tt)?|mathrm|boxed|hline|\\|[()])")
LONGEST_LINE = 300


def word_at(board: str, slot: str) -> str:
    """Return the five characters that the board has in a slot."""
    return "".join(board[cell] for cell in SLOTS[slot])


def fits(board: str, slot: str, word: str) -> bool:
    """Return whether a word agrees with the letters that the slot already has."""
    return all(old in (BLANK, new) for old, new in zip(word_at(board, slot), word, strict=True))


def fill(entries: Iterable[tuple[str, str]]) -> str:
    """Return the board that results from writing each (slot, word) in turn. Later words overwrite earlier ones."""
    cells = list(EMPTY)
    for slot, word in entries:
        for cell, letter in zip(SLOTS[slot], word, strict=True):
            cells[cell] = letter
    return "".join(cells)


def rows_of(board: str) -> list[str]:
    return [board[start : start + SIZE] for start in range(0, SIZE**2, SIZE)]


def draw(board: str) -> str:
    """Format the board as five lines, with spaces between the letters."""
    return "\n".join(" ".join(row) for row in rows_of(board))


def read_entries(reply: str) -> list[tuple[str, str, str]]:
    """Return the slot, word and confidence of each line that proposes a word. A missing confidence is ""."""
    entries, text = [], "\n".join(_lines(reply))
    for pattern, usual in LAYOUTS.items():
        text = re.sub(pattern, usual, text)
    for line in text.split("\n"):
        capitals = IN_CAPITALS.match(line)
        level = CONFIDENCE.search(line, capitals.end() if capitals else 0)
        plain = re.sub(r" *\| *", ": ", (line[: level.start()] if level else line).strip("| "))
        if match := capitals or ENTRY.search(plain):
            entries.append((match[1].lower(), re.sub("[ -]", "", match[2].upper()), level[1].lower() if level else ""))
    return entries


def read_board(reply: str) -> str | None:
    """Return the board that a reply gives, or None if it gives no letter.

    This is the last grid in the reply, with long rows cut and short ones padded. Without a grid, it is made of the
    words that the reply lists by slot.
    """
    blocks = [rows for heading, rows in _blocks(reply) if not COLUMNS_HEADING.match(heading)]
    entries = [(slot, word) for slot, word, _ in read_entries(reply)]
    grids = [rows for rows in blocks if len(rows) >= SIZE] or [rows for rows in blocks if len(rows) > 1 and not entries]
    board = "".join(grids[-1][-SIZE:]).ljust(SIZE**2, BLANK) if grids else fill(entries)
    return None if board == EMPTY else board


def _blocks(reply: str) -> list[tuple[str, list[str]]]:
    """Return each run of lines that look like rows of a grid, together with the line before it.

    A blank line ends a run only once it has five rows.
    """
    blocks: list[tuple[str, list[str]]] = [("", [])]
    for line in _lines(reply):
        text, rows = " ".join(re.sub(r"[|,]", " ", LABEL.sub("", line)).split()), blocks[-1][1]
        if TABLE_RULE.fullmatch(line):
            continue
        if FIVE_ROWS.fullmatch(text):
            rows += text.split()
        elif ROW.fullmatch(text):
            rows.append(re.sub(r"[^A-Z]", BLANK, text.upper().replace(" ", ""))[:SIZE].ljust(SIZE, BLANK))
        elif line or len(rows) >= SIZE:
            blocks.append((line, []))
    return blocks


def _lines(reply: str) -> list[str]:
    lines = (MARKUP.sub("", line[:LONGEST_LINE]) for line in reply.splitlines())
    return [re.sub("[\u2013\u2014\u2192]", " - ", line).replace("&", " ").strip() for line in lines]
