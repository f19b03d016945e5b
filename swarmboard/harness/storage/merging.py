"""`bench merge`: joining the run folders that several jobs or machines have made."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from swarmboard.harness.errors import BadInput
from swarmboard.harness.storage.format import (
    CALLS,
    FORMAT_VERSION,
    LOCAL,
    MANIFEST,
    PACKED_RECORDS,
    RECORDS,
    TAPE,
    TAPES,
    TRACES,
    TRAINING_TAPE,
    Manifest,
    Price,
    Run,
    Scope,
    TrainingRecord,
    find_runs,
)
from swarmboard.harness.storage.journal import Journal, read_journal
from swarmboard.harness.storage.locking import locked
from swarmboard.harness.storage.summary import save_summary
from swarmboard.harness.storage.traces import read_tape, read_traces
from swarmboard.harness.util.files import write_atomically, writing
from swarmboard.harness.util.hashing import digest

NOT_COMPARED: dict[str, Any] = {
    "seconds": True,
    "compute_seconds": True,
    "cached_tokens": True,
    "grading": {"cached_tokens"},
    "roles": {"__all__": {"cached_tokens"}},
}
"""The parts of a record that depend on the machine or on what a server had seen before, and so are no conflict."""


class Merged(NamedTuple):
    """One run of a merge's result."""

    folder: Path
    copies: int
    """The number of folders that it was joined from."""
    records: int
    complete: bool


def merge(sources: Sequence[Path], out: Path) -> list[Merged]:
    """Join all runs under `sources` with those that `out` has already. Nothing is written if any two conflict.

    An interrupted merge has only added to `out`, and the same command finishes it.
    """
    runs = [run for source in sources for run in find_runs(source)]
    present = find_runs(out) if any(out.rglob(MANIFEST)) else []
    copies: dict[str, dict[Path, Run]] = defaultdict(dict)
    for run in (*present, *runs):  # opened again, because `find_runs` translates some hashes
        copies[run.manifest.fingerprint].setdefault(run.folder.resolve(), Run.open(run.folder))
    places = {run.manifest.fingerprint: run.folder for run in present[::-1]}
    plan: dict[Path, list[Run]] = {}
    for run in runs:
        fingerprint = run.manifest.fingerprint
        folder = places.setdefault(fingerprint, out.joinpath(*run.folder.resolve().parts[1:][-3:]))
        if any(other != fingerprint and place == folder for other, place in places.items()):
            raise BadInput(f"{run.folder} and another run would both be saved as {folder}. Rename one of the folders.")
        plan[folder] = list(copies[fingerprint].values())
    with ExitStack() as locks:
        existing = [folder for folder in plan if folder.exists()]
        for folder in existing:
            locks.enter_context(locked(folder))
        for own in plan.values():
            _refuse_conflicts(own)
        for folder in plan.keys() - existing:  # locking makes the folder, so it has to wait for the check
            locks.enter_context(locked(folder))
        return [_join(own, folder) for folder, own in plan.items()]


def _refuse_conflicts(copies: Sequence[Run]) -> None:
    """Raise `BadInput` if two copies of a run differ in a result, a reply or a training, or if one is damaged."""
    seen: dict[str, tuple[str, Run]] = {}
    for run in copies:
        for _ in read_traces(run, prompts=True):  # any damage shows now, before anything is written
            pass
        for what, content in _content_hashes(run):
            first, owner = seen.setdefault(what, (content, run))
            if first != content and owner is not run:
                raise BadInput(
                    f"{owner.folder} and {run.folder} are copies of one run, but differ in {what}. Nothing was merged. "
                    "Leave out one of the two folders."
                )


def _content_hashes(run: Run) -> Iterator[tuple[str, str]]:
    """Yield a description of each thing that a run has saved, with a hash of its content."""
    for record in run.all_records():
        yield f"the result of item {record.item!r}, seed {record.seed}", digest(record.model_dump(exclude=NOT_COMPARED))
    # A saved trial has no prompt. Its cost may differ between machines, by what a provider had cached.
    of_training = (entry for entry in read_tape(run.folder / TRAINING_TAPE) if entry["prompt_tokens"])
    for entry in chain(read_tape(run.folder / TAPE), of_training):
        yield f"the model's reply to request {entry['key'][:12]}", digest(entry["text"])
    for training in _trainings(run):
        yield (
            f"the training of seed {training.seed}, fold {training.fold}",
            digest(training.artifact, training.checksum),
        )


def _trainings(run: Run) -> list[TrainingRecord]:
    """Read the trainings of all seeds, including those that only an earlier scope has."""
    return run.within(max(_scopes([run]), key=lambda scope: scope.seeds)).trainings()


def _scopes(copies: Sequence[Run]) -> list[Scope]:
    return [scope for run in copies for scope in (*run.manifest.earlier_scopes, run.manifest.scope)]


def _join(copies: Sequence[Run], folder: Path) -> Merged:
    """Add to `folder` what it lacks. Records come last, because a record is what marks an item as done."""
    merged = Run(folder, _manifest(copies))
    write_atomically(folder / MANIFEST, merged.manifest.as_stored())

    def place(entry: dict[str, Any]) -> Hashable:
        return digest(entry.get("item"), entry.get("seed"))

    for name in TAPES:
        _append_missing(copies, folder, name, lambda entry: entry["key"])
    for run in copies:
        for training in _trainings(run):
            at = training.seed, training.fold
            with writing(weights := merged.weights(*at)):
                for name in training.weights:
                    if not (weights / name).exists() and (source := run.weights(*at) / name).exists():
                        _copy(source, weights / name)
            if not merged.trained(*at).exists():
                write_atomically(merged.trained(*at), run.trained(*at).read_bytes())
    for name in (CALLS, f"{LOCAL}/{TRACES}", RECORDS):
        _append_missing(copies, folder, name, place)
    summary = save_summary(merged)
    return Merged(folder, len(copies), summary.records, summary.complete)


def _manifest(copies: Sequence[Run]) -> Manifest:
    """Describe the joined run by its largest scope, and keep the others, so that every record stays in one."""
    manifests = [run.manifest for run in copies]
    *smaller, largest = sorted(_scopes(copies), key=lambda scope: scope.seeds * len(scope.items))
    earlier = [scope for at, scope in enumerate(smaller) if scope not in (*smaller[:at], largest)]
    joined = shared_fields(sorted(manifests, key=lambda manifest: manifest.priced or ""))
    newest = max(manifests, key=lambda manifest: manifest.started)
    decisions = newest.decisions if newest.scope == largest else []  # they are about the first items of their scope
    joined |= {"scope": largest, "earlier_scopes": earlier, "decisions": decisions, "format_version": FORMAT_VERSION}
    return newest.model_copy(update=joined)


def shared_fields(manifests: Sequence[Manifest]) -> dict[str, Any]:
    """Join what several manifests of one run say about it, apart from its scope. A later price replaces an earlier."""
    prices: dict[str, Price] = {}
    priced, environment = None, defaultdict[str, list[str]](list)
    for manifest in manifests:
        if prices | manifest.prices != prices:
            prices, priced = prices | manifest.prices, manifest.priced
        for name, value in manifest.environment.items():
            environment[name] += value.split(" | ")  # its records may come from different sandboxes
    return {
        "control": all(manifest.control for manifest in manifests),  # a run that a user asked for stays a normal row
        "aliases": list({digest(pair): pair for manifest in manifests for pair in manifest.aliases}.values()),
        "environment": {name: " | ".join(dict.fromkeys(values)) for name, values in environment.items()},
        "prices": prices,
        "priced": priced,
    }


def _append_missing(copies: Sequence[Run], folder: Path, name: str, key: Callable[[dict[str, Any]], Hashable]) -> None:
    def entries(folder: Path) -> Iterator[dict[str, Any]]:
        return chain(read_journal(folder / PACKED_RECORDS) if name == RECORDS else (), read_journal(folder / name))

    known = set(map(key, entries(folder)))
    with closing(Journal(folder / name)) as journal:
        for run in copies:
            for entry in entries(run.folder) if run.folder.resolve() != folder.resolve() else ():
                if key(entry) not in known:
                    known.add(key(entry))
                    journal.append(entry)


def _copy(source: Path, target: Path) -> None:
    """Copy a file or folder of weights, so that it appears whole or not at all."""
    target.parent.mkdir(exist_ok=True)
    draft = target.with_name(f".{target.name}.merging")
    if source.is_dir():
        shutil.copytree(source, draft, dirs_exist_ok=True)
    else:
        shutil.copy(source, draft)
    draft.rename(target)
