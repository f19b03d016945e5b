"""Planned comparisons: each row's difference from a reference row, or the contrasts that a suite lists."""

from collections.abc import Sequence
from dataclasses import replace

from swarmboard.harness.config.board import Layout
from swarmboard.harness.errors import BadInput, hint
from swarmboard.harness.storage.statistics import difference, holm
from swarmboard.report.rows import Contrast, Row


def contrasted(pairs: Sequence[tuple[Row, Row]]) -> list[Contrast]:
    """Compare the first row of each pair with the second. The tests are corrected for these comparisons alone."""
    gains = [difference(against.scores, row.scores) for row, against in pairs]
    chances = holm([gain.p for gain in gains])
    return [Contrast(against, gain, p) for (_, against), gain, p in zip(pairs, gains, chances, strict=True)]


def with_contrasts(table: Sequence[Row], layout: Layout) -> list[Row]:
    """Give the rows of one ranking the planned comparisons for which it has both rows."""
    reference = _named(table, layout.reference) if layout.reference else None
    pairs = [(row, reference) for row in table if reference and row is not reference]
    for wanted in layout.contrasts:
        row, against = _named(table, wanted.row), _named(table, wanted.against)
        if row and row is against:
            raise BadInput(f"The suite's board: a contrast compares {row.label} with itself.")
        if row and against and not any(row is one and against is other for one, other in pairs):
            pairs.append((row, against))
    found = list(zip(pairs, contrasted(pairs), strict=True))
    return [replace(row, contrasts=tuple(each for (own, _), each in found if own is row)) for row in table]


def check_contrasts(tables: Sequence[Sequence[Row]], layout: Layout) -> None:
    """Raise `BadInput` if a planned comparison can be made in none of the rankings."""
    known = {name for table in tables for row in table for name in (row.label, row.manifest.system)}
    for names in [[layout.reference]] * bool(layout.reference) + [[c.row, c.against] for c in layout.contrasts]:
        if missing := [name for name in names if not any(_named(table, name) for table in tables)]:
            raise BadInput(
                f"There is no row {missing[0]!r} to compare with.{hint(missing[0], known)} "
                f"The rows are: {'; '.join(sorted({row.label for table in tables for row in table}))}."
            )
        if not any(all(_named(table, name) for name in names) for table in tables):
            raise BadInput(f"{' and '.join(names)} have not been run on the same task, items and backbone.")


def _named(table: Sequence[Row], name: str) -> Row | None:
    """Find a row by its label, or else by its system's name."""

    def plain(text: str) -> str:
        return "".join(text.casefold().split())

    found = [row for row in table if plain(row.label) == plain(name)]
    found = found or [row for row in table if plain(row.manifest.system) == plain(name)]
    if len(found) > 1:
        raise BadInput(f"{name} has several rows. Name one of them: {'; '.join(row.label for row in found)}.")
    return next(iter(found), None)
