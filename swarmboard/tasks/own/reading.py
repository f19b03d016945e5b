"""Making a task's rows from a user's table, with an account of how it was read. `choosing.py` adds their labels."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from swarmboard.harness.errors import BadInput, hint
from swarmboard.harness.search import paragraphs
from swarmboard.tasks.grading.graders import Row
from swarmboard.tasks.own.cells import Table, text_of
from swarmboard.tasks.own.columns import AUTO, Columns, Layout, spelling
from swarmboard.tasks.own.labels import as_structure

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing", "eval", "evaluation", "holdout"), "test"),
}
"""The split that each accepted word in the "split" column stands for."""
PICKS = ("answer", "label", "correct", "correct_answer", "correct_index", "correct_idx", "answer_index", "answer_idx")
"""Beside a column with one of these names, a column called "answers" lists the options."""


class Reading:
    """A table that is being turned into rows. They begin with their questions alone.

    Args:
        table: The user's table.
        layout: What the user has said about it.
    """

    def __init__(self, table: Table, layout: Layout) -> None:
        if not table.rows:
            raise BadInput(f"{table.source} has no rows of questions and answers.")
        self.table, self.layout = (table := _unnested(table)), layout
        self.places = [f"{table.source}, {place}" for place, _ in table.rows]
        """Where each row is, for error messages."""
        header = f"{table.source}, {table.header_place}".removesuffix(", ") if table.header else self.places[0]
        self.columns = Columns(header, table.names, layout)
        self.remarks: list[str] = []
        """Sentences on any decision that the user may want to correct."""
        self._sort_out_columns()
        column = self.columns.require("question")
        parts = zip(self.texts(self.columns.take("context")), self.texts(column), strict=True)
        self.rows = [Row(str(number), paragraphs(*each), None) for number, each in enumerate(parts)]
        self.check_filled(column, [row.question for row in self.rows], "question")

    def _sort_out_columns(self) -> None:
        """Correct what the columns' names suggest, where their cells show otherwise."""
        columns, cells = self.columns, self.table.column
        for name in columns.left:
            if all(text_of(cell) == "" for cell in cells(name)) and name not in ("question", "answer"):
                columns.ignore(name)
        if (context := columns.find("context")) and None in map(text_of, cells(context)):
            columns.ignore(context)
        others = {spelling(name) for name in columns.left} & set(map(spelling, PICKS))
        lists_options = others and "answers" in columns.left and all(map(as_structure, cells("answers")))
        if lists_options and self.layout.named("choices") and not columns.find("choices"):
            columns.take("choices", "answers")

    def update(self, **values: Sequence[Any]) -> None:
        """Set fields of every row. Each keyword has one value for each row."""
        rows = enumerate(self.rows)
        self.rows = [replace(row, **{name: column[at] for name, column in values.items()}) for at, row in rows]

    def finished(self) -> list[Row]:
        """Give the rows their worked solutions, ids, groups and splits, and return them."""
        solutions = self.table.column(self.columns.take("solution"))
        pairs = zip(solutions, self.rows, strict=True)  # a function's body must keep its indentation
        self.update(working=[(isinstance(cell, str) and cell.rstrip()) or row.working for cell, row in pairs])
        ids, groups, splits = (self.texts(self.columns.take(kind)) for kind in ("id", "group", "split"))
        first_use: dict[str, int] = {}
        spellings: dict[str, str] = {}  # groups that differ only in case are merged under the first
        for at, (row, place) in enumerate(zip(self.rows, self.places, strict=True)):
            item, split = ids[at] or row.id, splits[at].lower()
            if split and split not in SPLITS:
                raise BadInput(f"{place}: the split {splits[at]!r} is not train, dev or test.{hint(split, SPLITS)}")
            if (first := first_use.setdefault(item.lower(), at)) != at:  # `bench score` ignores the case of ids
                raise BadInput(f"{place}: duplicate id {item!r}, first used on {self.table.rows[first][0]}.")
            group = spellings.setdefault(groups[at].casefold(), groups[at]) or None
            self.rows[at] = replace(row, id=item, group=group, split=SPLITS.get(split))
        return self.rows

    def account(self, grader: str) -> str:
        """Say which grader was chosen, which columns were used, and which were ignored."""
        columns = self.columns
        uses = (f"{kind} from {', '.join(map(repr, names))}" for kind, names in columns.used.items())
        parts = [f"{len(self.rows):,} row(s). Grader: {grader}. Columns used: {'; '.join(uses)}."]
        if self.table.header_place not in ("", "line 1", "row 1"):
            parts.append(f"The header is on {self.table.header_place}.")
        if columns.left:
            parts.append(f"Columns ignored: {', '.join(repr(name[:40]) for name in columns.left[:30])}.")
        for kind in ("id", "group", "split", "choices", "context"):
            is_open = kind not in columns.used and self.layout.named(kind) == AUTO
            for typo in get_close_matches(kind, set(columns.left) - {kind}, 1, 0.78) if is_open else ():
                parts.append(f"If {typo!r} holds the {kind}, add --set {kind}_column={typo}.")
        return " ".join([*parts, *self.remarks])

    def texts(self, column: str | None, *, lists: bool = False) -> list[str]:
        """Return the text of each cell in a column. With `lists`, a list gives a line for each of its entries."""
        texts = []
        for place, cell in zip(self.places, self.table.column(column), strict=True):
            entries = as_structure(cell) if lists else None
            if (text := "\n".join(map(str, entries)) if isinstance(entries, list) else text_of(cell)) is None:
                raise BadInput(f"{place}: the {column} must be text or a number, not a {type(cell).__name__}.")
            texts.append(text)
        return texts

    def check_filled(self, column: str, values: Sequence[Any], kind: str) -> None:
        """Raise `BadInput` at the first row whose value, which was made from this column, is empty."""
        for place, (_, cells), value in zip(self.places, self.table.rows, values, strict=True):
            if not value and column not in cells:
                raise BadInput(f"{place}: the column {column!r} is missing. Found: {', '.join(map(repr, cells))}.")
            if not value:
                raise BadInput(
                    f"{place}: the {kind} is {'empty' if isinstance(cells[column], str | list) else 'null'}."
                )


def _unnested(table: Table) -> Table:
    """Give the options a column of their own where they are inside the question, as in ARC's and OpenBookQA's files."""
    nested = [as_structure(cell) for cell in table.column("question")]
    if not all(isinstance(each, dict) and {"stem", "choices"} <= each.keys() for each in nested):
        return table
    rows = [
        (place, {**cells, "question": each["stem"], "choices": each["choices"]})
        for (place, cells), each in zip(table.rows, nested, strict=True)
        if isinstance(each, dict)
    ]
    return replace(table, rows=rows, header=table.header and [*table.header, "choices"])
