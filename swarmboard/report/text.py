"""The pieces of Markdown that the boards of both tracks use."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from tabulate import tabulate

from swarmboard.report.rows import Row

FEWEST_TO_RANK = 30


def backbone_name(row: Row) -> str:
    name, tag = row.manifest.backbone, row.manifest.model.get("tag")
    return name if tag in (None, name.lower()) else f"{name} ({tag})"


def notes(row: Row, options: dict[str, Any], skip: Collection[str] = ()) -> list[str]:
    """What a row's cells do not say. `skip` names the system's own notes that they do."""
    summary, manifest = row.summary, row.manifest
    tuned = {role: manifest.options[role] for role in manifest.tuned_models}
    found = [listed(options | tuned)] if options or tuned else []
    for role, share in summary.roles.items():
        tokens = share.get("prompt_tokens", 0) + share.get("completion_tokens", 0)
        found.append(f"{role} on {manifest.roles[role].name} takes {tokens:,.0f} of the tokens")
    for name, counts in summary.notes.items():
        if name not in skip:
            found.append(f"{name} " + ", ".join(f"{value} ({count}x)" for value, count in counts.items()))
    if failed := [f"{count} {status}" for status, count in summary.statuses.items() if count and status != "ok"]:
        found.append(f"{', '.join(failed)} of {summary.records} answers")
    if summary.truncated_calls:
        found.append(f"{summary.truncated_calls} call(s) hit the output limit, which --max-tokens raises")
    return found


def too_few(items: int) -> str:
    return f"**This sample of {items} item(s) is too small to rank by.**" if items < FEWEST_TO_RANK else ""


def listed(options: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in options.items())


def table(lines: Sequence[dict[str, str]], *, tight: bool = False) -> str:
    headers = [escape(header) for header in lines[0]]
    cells = [[escape(line.get(header, "")) for header in lines[0]] for line in lines]
    alignment = ["left"] + ["right"] * (len(headers) - 1)
    if not tight:
        return tabulate(cells, headers, "pipe", colalign=alignment, disable_numparse=True)
    # tabulate pads headers, but not a first row.
    rule, head, *body = tabulate([headers, *cells], (), "pipe", colalign=alignment, disable_numparse=True).split("\n")
    return "\n".join([head, rule, *body])


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def escape(text: str, prefix: str = "") -> str:
    """Names come from users, and stay text. An underscore within a word is no markup, so it is left alone."""
    return prefix + re.sub(r"[\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
