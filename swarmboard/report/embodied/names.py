"""Name embodied rows and settings, in the same way for tables and plots."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from swarmboard.harness.storage.format import differing
from swarmboard.harness.util.hashing import digest
from swarmboard.report.rows import Row, group_by
from swarmboard.report.wording import backbone_name, format_options

ALWAYS_SHOWN = ("planner", "reward")
"""Options that a label always shows if set, so that an oracle's plan or a hand-written reward is never hidden."""
ORACLE_MARKS = {"test": "oracle's plan", "training": "trained on the oracle's plans"}
"""What a label says if the system has read the oracle's plan, in any of its scenes."""
SETTING = {"backend": "{} back end", "agents": "{} agents", "scene": "{} scenes", "observation": "{} observations"}


def configuration_key(row: Row) -> str:
    """Return a key that is equal for one configuration of a system on one model, whatever the scene and team size."""
    return digest(row.manifest.model_dump(include={"system", "options", "request", "roles", "backbone", "model"}))


def named_options(row: Row, rows: Iterable[Row]) -> dict[str, Any]:
    """Return the options that a row's label shows: `ALWAYS_SHOWN`, and those that distinguish it among `rows`."""
    own = row.manifest.changed_system_settings
    peers = [peer.manifest.changed_system_settings for peer in rows if peer.manifest.system == row.manifest.system]
    return {name: own[name] for name in ALWAYS_SHOWN if name in own} | differing(own, peers)


def labels(rows: Iterable[Row], *, backbones: bool = False) -> dict[str, str]:
    """Return a distinct label for each `configuration_key`. With `backbones`, a label also names its backbone."""
    configurations = group_by(rows, configuration_key)
    distinct = {each: own[-1] for each, own in configurations.items()}
    found = {}
    for each, row in distinct.items():
        manifest, options = row.manifest, format_options(named_options(row, distinct.values()))
        marks = [] if row.suite_label else ["ceiling" * manifest.ceiling, "floor" * manifest.floor, options]
        uses = {scene.episodes.oracle_plan for scene in configurations[each]}
        if not any("planner=oracle" in mark for mark in marks):
            marks.append(next((mark for use, mark in ORACLE_MARKS.items() if use in uses), ""))
        shown = ", ".join(filter(None, marks))
        found[each] = (row.suite_label or manifest.system) + f" ({shown})" * bool(shown)
        if backbones and row.manifest.uses_model:
            found[each] += f" on {backbone_name(row)}"
    counts = Counter(found.values())
    return {each: f"{label} [{each[:6]}]" if counts[label] > 1 else label for each, label in found.items()}


def setting_parts(row: Row, *, but: str = "") -> list[str]:
    """Describe a row's back end, team size, scene set and other non-default task options, except `but`."""
    manifest = row.manifest
    options = {name: value for name, value in manifest.task_options.items() if name != but}
    parts = [wording.format(options[name]) for name, wording in SETTING.items() if name in options]
    parts += [f"{name}={value}" for name, value in options.items() if name not in SETTING and name in manifest.changed]
    return parts + ([] if manifest.split == "test" else [f"{manifest.split} split"])
