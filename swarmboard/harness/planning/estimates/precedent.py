"""Reading what a finished run of the same configuration really used, which no formula can know.

How many of a swarm's requests repeat depends on the model's replies. It may be one in three, or all but one in a
thousand.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from swarmboard.harness.config.settings import Settings
from swarmboard.harness.errors import BadInput
from swarmboard.harness.planning.estimates.item_cost import FEWEST_MEASURED, same_code
from swarmboard.harness.planning.selection import Entry
from swarmboard.harness.storage.format import TAPE, Cost, Run
from swarmboard.harness.storage.traces import KEY_LENGTH, keys_of_items, read_tape
from swarmboard.harness.util.hashing import digest


class Usage(NamedTuple):
    """Some model calls, and their tokens."""

    calls: float = 0
    prompt_tokens: float = 0
    completion_tokens: float = 0

    @property
    def tokens(self) -> float:
        return self.prompt_tokens + self.completion_tokens

    def plus(self, other: "Usage") -> "Usage":
        return Usage(*(one + two for one, two in zip(self, other, strict=True)))

    def times(self, factor: float) -> "Usage":
        return Usage(*(value * factor for value in self))


@dataclass(frozen=True)
class Precedent:
    """The size of a finished run, and what it used over all its seeds."""

    items: int
    seeds: int
    folds: int
    training: Usage
    """The attributed cost of its trainings."""
    sent_for_items: Usage
    """The distinct requests of its test items."""
    sent_otherwise: Usage
    """The other distinct requests: those of training, and of the solvers that it did not pick."""


def precedent_of(entry: Entry, backbone: object, settings: Settings) -> Precedent | None:
    """Measure the largest finished run under `--out` that has all the same options, those of training included."""
    wanted, finished = digest(entry.changed(settings)), []
    for run in same_code(entry, backbone, settings):
        with suppress(BadInput):
            enough = len(run.manifest.scope.items) >= FEWEST_MEASURED
            finished += [run] if enough and digest(run.manifest.changed) == wanted and run.is_complete() else []
    with suppress(BadInput):
        return _measure(max(finished, key=_size)) if finished else None
    return None


def _size(run: Run) -> int:
    return run.manifest.scope.seeds * len(run.manifest.scope.items)


def _measure(run: Run) -> Precedent | None:
    """Return None if the tape lacks the run's requests, as it does after a training was taken from another run."""
    of_items, sent = keys_of_items(run), {True: Usage(), False: Usage()}
    for entry in read_tape(run.folder / TAPE):
        if entry["prompt_tokens"]:  # a computed value has no prompt
            is_of_item = entry["key"][:KEY_LENGTH] in of_items
            sent[is_of_item] = sent[is_of_item].plus(Usage(1, entry["prompt_tokens"], entry["completion_tokens"]))
    cost, scope = sum((each.cost for each in run.trainings()), Cost()), run.manifest.scope
    if not sent[True].calls or (cost.calls and not sent[False].calls):
        return None
    folds = len({record.fold for record in run.records()})
    training = Usage(cost.calls, cost.prompt_tokens, cost.completion_tokens)
    return Precedent(len(scope.items), scope.seeds, folds, training, sent[True], sent[False])
