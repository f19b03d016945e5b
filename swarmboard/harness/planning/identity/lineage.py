"""How a run relates to the runs that are already under `--out`: which one it continues, and why it does not."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from swarmboard.harness.storage.format import Manifest, Run, readable_runs

T = TypeVar("T")

FINGERPRINT_CHANGES = {
    "system": "the system's code, version, or a value that it uses has changed",
    "data": "the task's data have changed",
    "prompts": "the task's prompts, splits or code have changed",
    "training": "the train or dev items have changed",
    "examples": "the few-shot examples have changed",
    "grader": "the grader has changed",
    "judge": "the judge model has changed",
}
FIELD_CHANGES = {
    "grader_version": "the grader has changed",
    "split": "that one is on another split",
    "model": "the model has changed",
    "roles": "the model of a role has changed",
    "tuned_models": "the model to fine-tune has changed",
    "request": "the model's context or request settings have changed",
    "item_limits": "the limits on one item have changed",
    "options": "the system's options or their defaults have changed",
    "task_options": "the task's options or their defaults have changed",
}


class Lineage:
    """The runs under one results folder. They are read only when a question needs them."""

    def __init__(self, out: Path) -> None:
        self._out = out
        self._by_folder: dict[Path, list[Run]] = {}

    def name_in_use(self, today: T, formerly: Iterable[T]) -> T:
        """Choose the value under which to store one part of a run's identity, such as the hash of its system.

        Where a run of the first release has that part, its value is kept, so that the run is resumed and new runs
        share its leaderboard. A run that does so records the pair among its `aliases`. That way the value outlasts
        edits to comments, which change the old kind of hash, and is not given to any other version of the part.

        Args:
            today: The value as it is computed now.
            formerly: The values that the first release would have computed for it.
        """
        claims = [pair for manifest in self._manifests for pair in manifest.aliases if pair[1] in manifest.identity]
        stored = [part for manifest in self._manifests for part in manifest.identity]
        if claimed := [former for current, former in claims if current == today]:
            return cast(T, claimed[0])
        if today in stored or not stored:
            return today
        taken = [former for _, former in claims]
        return next((former for former in formerly if former in stored and former not in taken), today)

    def backbone_name(self, name: str, model: dict[str, Any]) -> str:
        """Return the name that earlier runs give to this model, so that a copy of its folder continues them."""
        names = [manifest.backbone for manifest in self._manifests if manifest.model == model]
        return name if name in names or not names else names[0]

    def tuned_before(self, backbone: str, systems: Collection[str], tasks: Collection[str]) -> str | None:
        """Return the model that was chosen for fine-tuning in the first of these runs that left the choice to us."""
        chosen = [
            (manifest.started, str(manifest.options[option]))
            for manifest in self._manifests
            if manifest.backbone == backbone and manifest.system in systems and manifest.task in tasks
            for option in manifest.tuned_models.keys() - manifest.changed.keys()
        ]
        return min(chosen)[1] if chosen else None

    def earlier_runs(self, manifest: Manifest, folder: Path) -> list[Run]:
        """List the other runs of the row that belongs in `folder`, the newest first. A replay is no such run."""
        others = (run for run in self._runs_in(folder.parent) if run.folder != folder)
        own_row = [
            run
            for run in others
            if manifest.is_version_of(run.manifest) and "recorded" not in run.manifest.fingerprints
        ]
        return sorted(own_row, key=lambda run: run.manifest.started, reverse=True)

    @cached_property
    def _manifests(self) -> list[Manifest]:
        return [run.manifest for folder in sorted(self._out.glob("*/*/")) for run in self._runs_in(folder)]

    def _runs_in(self, folder: Path) -> list[Run]:
        if folder not in self._by_folder:
            self._by_folder[folder] = list(readable_runs(folder))
        return self._by_folder[folder]


def why_new(manifest: Manifest, earlier: Run) -> str:
    """Say in one line why a run does not continue an earlier run of its row."""
    reuse = " Its replies are reused where a request is the same." if manifest.uses_model else ""
    reasons = "; ".join(dict.fromkeys(_differences(manifest, earlier.manifest))) or "that one's folder has another name"
    return f"{manifest.system} on {manifest.task} is a new run beside {earlier.folder.name}: {reasons}.{reuse}"


def _differences(new: Manifest, old: Manifest) -> Iterator[str]:
    changed = {name for name in FINGERPRINT_CHANGES if new.fingerprints.get(name) != old.fingerprints.get(name)}
    if "data" in changed:  # the prompts and splits are made from the data
        changed -= {"prompts", "training"}
    yield from (reason for name, reason in FINGERPRINT_CHANGES.items() if name in changed)
    yield from (reason for name, reason in FIELD_CHANGES.items() if getattr(new, name) != getattr(old, name))
