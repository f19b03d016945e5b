"""The columns of a user's table, or the keys of a JSON line."""

from collections.abc import Sequence

from swarmboard.harness.errors import BadInput, nearest


def column(name: object) -> str:
    return str(name).strip().lower()


def check_columns(place: str, names: Sequence[str], needed: Sequence[str], optional: Sequence[str] = ()) -> None:
    for name in (*needed, *optional):
        if names.count(name) > 1:
            raise BadInput(f"{place}: the column {name!r} occurs twice. Rename or remove one.")
    if missing := [name for name in needed if name not in names]:
        found = ", ".join(repr(name[:40]) for name in names[:12]) or "none"
        slip = nearest(missing[0], set(names) - {*needed, *optional})
        raise BadInput(
            f"{place}: the column {missing[0]!r} is missing. Needed: {' and '.join(map(repr, needed))}. Found: {found}."
            + (f" If {slip!r} is meant, rename it." if slip else "")
        )
