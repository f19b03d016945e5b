"""Reading what a finished run of the same configuration really used, which no formula can know.

How many of a swarm's requests repeat, and so are not sent, depends on the model's replies. It can be nearly all.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from swarmboard.harness.config.settings import Settings
from swarmboard.harness.errors import BadInput
from swarmboard.harness.planning.estimates.item_cost import FEWEST_MEASURED, same_code
from swarmboard.harness.planning.selection import Entry
from swarmboard.harness.storage.format import Cost, Run
from swarmboard.harness.storage.traces import KEY_LENGTH, keys_of_items, read_tapes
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
            if enough and digest(run.manifest.changed) == wanted and run.is_complete():
                finished.append(run)
    with suppress(BadInput):
        return _measure(max(finished, key=_size)) if finished else None
    return None


def _size(run: Run) -> int:
    return run.manifest.scope.seeds * len(run.manifest.scope.items)


def _measure(run: Run) -> Precedent | None:
    """Add up what a run has sent. Return None if its tape lacks that, as when its training came from another run."""
    of_items, for_items, otherwise = keys_of_items(run), Usage(), Usage()
    for entry in read_tapes(run):
        if not entry["prompt_tokens"]:  # a computed value has no prompt
            continue
        call = Usage(1, entry["prompt_tokens"], entry["completion_tokens"])
        if entry["key"][:KEY_LENGTH] in of_items:
            for_items = for_items.plus(call)
        else:
            otherwise = otherwise.plus(call)
    cost, scope = sum((each.cost for each in run.trainings()), Cost()), run.manifest.scope
    if not for_items.calls or (cost.calls and not otherwise.calls):
        return None
    folds = len({record.fold for record in run.records()})
    training = Usage(cost.calls, cost.prompt_tokens, cost.completion_tokens)
    return Precedent(len(scope.items), scope.seeds, folds, training, for_items, otherwise)
