"""Writing a run folder, and resuming from what an earlier command left in it."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from swarmboard.harness.errors import BadInput, Incomplete
from swarmboard.harness.models.meter import Call, Meter
from swarmboard.harness.models.tape import Tape, TapeIndex, tape_key
from swarmboard.harness.storage.format import (
    CALLS,
    LOCAL,
    MANIFEST,
    RECORDS,
    TAPE,
    TRACES,
    TRAINING_TAPE,
    Decision,
    Manifest,
    Record,
    Run,
    TrainingRecord,
    readable_runs,
)
from swarmboard.harness.storage.journal import Journal
from swarmboard.harness.storage.locking import locked
from swarmboard.harness.storage.merging import shared_fields
from swarmboard.harness.storage.summary import save_summary
from swarmboard.harness.storage.traces import KEY_LENGTH
from swarmboard.harness.util.files import write_atomically, writing
from swarmboard.harness.util.hashing import checksum, digest

CHECK_SECONDS = 1
"""Seconds between two checks that the folder is still there."""
LONGEST_LABEL = 2000
"""The most characters of a label that a trace keeps. A program's tests can take megabytes."""


class RunFolder:
    """A run folder that is locked and open for writing. `open_folder` makes one."""

    def __init__(self, run: Run, closers: ExitStack) -> None:
        self.run = run
        self._closers, self._checked = closers, time.monotonic()
        self._models = {"": digest(run.manifest.model)} | {
            name: digest(r.model) for name, r in run.manifest.roles.items()
        }
        self._records = closers.enter_context(closing(Journal(run.folder / RECORDS)))
        self._traces = closers.enter_context(closing(Journal(run.folder / LOCAL / TRACES)))
        self._calls = closers.enter_context(closing(Journal(run.folder / CALLS)))

    def open_tape(self, index: TapeIndex) -> Tape:
        """Open the run's tape and load it into the command's index. It is closed with the folder."""
        return self._closers.enter_context(closing(Tape(self.run.folder / TAPE, index)))

    def open_training_tape(self, index: TapeIndex, main: Tape) -> Tape:
        """Open the tape of the run's training, as `open_tape` does for the `main` one."""
        return self._closers.enter_context(closing(Tape(self.run.folder / TRAINING_TAPE, index, main)))

    def add(self, record: Record, meter: Meter, reply: str, label: object) -> None:
        """Save a finished item. The record is written last, because it is what marks the item as done."""
        if time.monotonic() > self._checked + CHECK_SECONDS:
            self._checked = time.monotonic()
            _check_in_place(self.run.folder)
        trace = {"item": record.item, "seed": record.seed, "reply": reply, **meter.beside_calls()}
        self._traces.append(trace | {"calls": [call.as_dict() for call in meter.calls], "label": _as_text(label)})
        trace.pop("stderr", None)  # it may name the user's files
        # Recorded replies belong to their authors, so they stay out of the files that are committed.
        if (meter.calls or meter.tool_runs or reply != record.answer) and not self.run.manifest.recorded_models:
            self._calls.append(trace | {"calls": list(map(self._on_tape, meter.calls))})
        self.add_record(record)

    def add_record(self, record: Record) -> None:
        """Append a record without its calls."""
        self._records.append(record.model_dump())

    def _on_tape(self, call: Call) -> tuple[str, str, float, str]:
        """Describe a call for `calls.jsonl.gz`, which refers to the tape instead of quoting the prompt."""
        key = tape_key(self._models[call.role], call.request)
        return "/".join(call.path), call.role, round(call.start, 4), key[:KEY_LENGTH]

    def usable_training(self, seed: int, fold: int) -> TrainingRecord | None:
        """Return the saved training for a seed and fold, or None if it or its weights are missing.

        A clone has no weights, because `local/` is not committed. Training then runs again on the tape's replies.
        """
        return _usable_training(self.run, seed, fold)

    def adopt_training(self, seed: int, fold: int, identity: Callable[[Manifest], str]) -> TrainingRecord | None:
        """Copy an equivalent training from another run on the same task and backbone, or return None if none has one.

        Args:
            seed: The training's seed.
            fold: The training's fold.
            identity: A function that gives the same value for the manifests of runs that train in the same way.
        """
        wanted = identity(self.run.manifest)
        for other in _neighbours(self.run):
            training = None
            with suppress(BadInput):
                training = _usable_training(other, seed, fold) if identity(other.manifest) == wanted else None
            if training:
                with writing(weights := self.run.weights(seed, fold)):
                    shutil.rmtree(weights, ignore_errors=True)
                    weights.mkdir()
                    if training.weights:
                        shutil.copytree(other.weights(seed, fold), weights, copy_function=_link, dirs_exist_ok=True)
                self.add_training(training)
                return training
        return None

    def add_decisions(self, decisions: list[Decision]) -> None:
        """Save the decisions of `--until-decided` in the manifest, if they have left some of the run's items undone."""
        if decisions and not self.run.is_complete():
            stored = Run.open(self.run.folder).manifest.model_copy(update={"decisions": decisions})
            write_atomically(self.run.folder / MANIFEST, stored.as_stored())

    def add_training(self, training: TrainingRecord) -> None:
        """Save the record of a finished training."""
        write_atomically(self.run.trained(training.seed, training.fold), training.model_dump_json() + "\n")


@contextmanager
def open_folder(path: Path, manifest: Manifest) -> Iterator[RunFolder]:
    """Create or resume a run folder and hold its lock. The summary is updated however the block ends."""
    with ExitStack() as closers:
        closers.enter_context(locked(path))
        stored = Run(path, _to_store(path, manifest))
        write_atomically(path / MANIFEST, stored.manifest.as_stored())

        def write_summary() -> None:
            _check_in_place(path)
            save_summary(stored)

        write_summary()
        closers.callback(write_summary)
        yield RunFolder(Run(path, manifest), closers)


def _as_text(label: object) -> str | None:
    text = None if label is None else str(label).strip()
    return f"{text[:LONGEST_LABEL]} …" if text and len(text) > LONGEST_LABEL else text


def _check_in_place(path: Path) -> None:
    """Raise if a run's folder has been removed. Its open files would still take writes, and lose them."""
    if not (path / MANIFEST).exists():
        raise Incomplete(f"{path} was removed or moved while its run was under way, so the results are not there.")


def _to_store(path: Path, manifest: Manifest) -> Manifest:
    """Merge a command's manifest with the one already in the folder, so that no finished result is lost."""
    if not (path / MANIFEST).exists():
        return manifest
    earlier = Run.open(path)
    kept = shared_fields([earlier.manifest, manifest])
    finished = [view.manifest.scope for view in earlier.views() if view.is_complete()]
    if any(scope.covers(manifest.scope) for scope in finished):
        # After an edit is undone, this version is the current one again.
        started = manifest.started if _is_superseded(earlier) else earlier.manifest.started
        return earlier.manifest.model_copy(
            update=kept | {"started": started, "environment": earlier.manifest.environment}
        )
    return manifest.model_copy(update=kept | {"earlier_scopes": finished})


def _is_superseded(run: Run) -> bool:
    """Return whether another version of the same leaderboard row was started after this run."""
    own = run.manifest
    later = (other.manifest for other in _neighbours(run) if other.manifest.started > own.started)
    return any((other.row, other.split, other.model) == (own.row, own.split, own.model) for other in later)


def _neighbours(run: Run) -> Iterator[Run]:
    """Yield the other runs on the same task and backbone."""
    return (other for other in readable_runs(run.folder.parent) if other.folder != run.folder)


def _usable_training(run: Run, seed: int, fold: int) -> TrainingRecord | None:
    training, weights = run.training(seed, fold), run.weights(seed, fold)
    if not training or not all((weights / name).exists() for name in training.weights):
        return None
    if training.checksum not in (None, checksum(weights, training.weights)):
        raise BadInput(f"The weights in {weights} are damaged. Delete that folder to have them trained again.")
    return training


def _link(source: str, target: str) -> None:
    """Make a hard link to a file, or else a copy."""
    try:
        os.link(source, target)
    except OSError:  # not every file system has hard links
        shutil.copy(source, target)
