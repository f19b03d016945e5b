"""The text that `bench list` prints, wrapped to the width of the terminal."""

import shutil
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from swarmboard.harness.planning.option_types import as_typed
from swarmboard.report.document import printable

Description = Mapping[str, Any]
NARROWEST, WIDEST = 60, 110
"""The limits on the width of the text, whatever the terminal's."""
MORE = "`bench list NAME` describes one of these in full, with every option of a system or task."


def overview(sections: Mapping[str, Iterable[Description]]) -> str:
    """Format the whole catalogue, with a short summary for each name."""
    groups: dict[str, list[tuple[str, str]]] = {}
    for section in ("systems", "tasks"):
        for entry in sections[section]:
            heading = f"{section.capitalize()} of the {entry['track']} track (--{section.removesuffix('s')})"
            groups.setdefault(heading, []).append((entry["name"], entry["about"]))
    groups["Backbone presets (--backbone)"] = [(entry["name"], entry["model"]) for entry in sections["backbones"]]
    groups["Suites (bench run NAME)"] = [(entry["name"], entry["about"]) for entry in sections["suites"]]
    return _joined([*(f"{heading}:\n{_columns(rows)}" for heading, rows in groups.items()), _wrapped(MORE)])


def page(described: Description) -> str:
    """Format the full description of one system, task, backbone or suite."""
    body = {"system": _system, "task": _task, "backbone": _backbone, "suite": _suite}[described["kind"]]
    prose = [described.get("about", ""), *described.get("details", "").split("\n\n")]
    return _joined([_wrapped(f"{described['name']} ({described['kind']})"), *map(_wrapped, prose), *body(described)])


def _system(system: Description) -> list[str]:
    facts = {
        "Variant of": system["variant_of"],
        "Track": system["track"],
        "Version": system["version"],
        "Training": "It is trained on a task's train and dev items before it is tested." if system["learns"] else None,
        "Roles": None if system["roles"] else "none besides the backbone",
    }
    roles = _columns((role, text or "") for role, text in system["roles"].items())
    fixed = [
        _option(f"{name}={as_typed(option['value'])}", "", option.get("help"))
        for name, option in system["fixed"].items()
    ]
    return [
        _facts(facts),
        _section("Roles (the backbone plays each, unless you give --model ROLE=NAME)", [roles] if roles else []),
        _section("Options that this variant fixes", fixed),
        _options(system["options"]),
    ]


def _task(task: Description) -> list[str]:
    facts = {"Track": task["track"], "Version": task["version"], "Grader version": task["grader_version"]}
    return [_facts(facts), _options(task["options"])]


def _backbone(preset: Description) -> list[str]:
    temperature = preset["temperature_for_greedy"]
    facts = {
        "Model": preset["model"],
        "Runs": f"at {preset['url']}" if preset["url"] else "locally, or on the server at --base-url",
        "Parameters": preset["parameters"] and f"{preset['parameters']:,}",
        "Context": preset["context"] and f"{preset['context']:,} tokens",
        "Output limit": f"{preset['max_tokens']:,} tokens per reply (--max-tokens changes it)",
        "Timeout": f"{preset['timeout']:,g} seconds per request (--timeout changes it)",
        "Reasoning": "Its reasoning is paid for, but not searched for the answer." if preset["reasoning"] else None,
        "Temperature": f"{temperature} in place of greedy decoding" if temperature else None,
        "Sampling": ", ".join(f"{name}={value}" for name, value in preset["sampling"].items()) or None,
        "Warning": preset["retired"],
    }
    return [_facts(facts)]


def _suite(suite: Description) -> list[str]:
    return [_section("Settings (flags of `bench run` override them)", [_columns(_settings(suite["settings"]))])]


def _settings(table: Mapping[str, Any], prefix: str = "") -> Iterable[tuple[str, str]]:
    """Yield a row for each setting, with a dotted name for one that is inside a table."""
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from _settings(value, f"{prefix}{name}.")
        else:
            yield prefix + name, ", ".join(map(as_typed, value)) if isinstance(value, list) else as_typed(value)


def _options(options: Mapping[str, Description]) -> str:
    entries = []
    for name, option in options.items():
        former = f"; formerly {option['former_name']}" if option["former_name"] else ""
        entries.append(
            _option(name, f"({option['type']}; default: {as_typed(option['default'])}{former})", option["help"])
        )
    return _section("Options (change one with --set NAME=VALUE)", entries) or "It has no options to set."


def _option(name: str, note: str, text: str | None) -> str:
    return "\n".join(filter(None, [_wrapped(f"{name} {note}", "  ", "    "), _wrapped(text or "", " " * 6, " " * 6)]))


def _section(heading: str, entries: list[str]) -> str:
    return "\n".join([_wrapped(f"{heading}:"), *entries]) if entries else ""


def _facts(facts: Mapping[str, object]) -> str:
    return _columns(((f"{name}:", str(value)) for name, value in facts.items() if value is not None), indent="")


def _columns(rows: Iterable[tuple[str, str]], indent: str = "  ") -> str:
    """Lay out names in one column, and wrap their texts in a second."""
    listed = list(rows)
    start = len(indent) + max((len(name) for name, _ in listed), default=0) + 2
    return "\n".join(
        _wrapped(text, f"{indent}{name}".ljust(start), " " * start) or indent + name for name, text in listed
    )


def _wrapped(text: str, first_indent: str = "", indent: str = "") -> str:
    width = min(max(shutil.get_terminal_size().columns, NARROWEST), WIDEST) - 1
    return textwrap.fill(
        printable(" ".join(text.split())),
        width,
        initial_indent=first_indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks))
