"""`--shard I/N`: dividing the runs of a sweep among several jobs or machines."""

from collections.abc import Sequence

from swarmboard.harness import options
from swarmboard.harness.config.settings import Settings
from swarmboard.harness.planning.selection import Entry
from swarmboard.harness.util.hashing import digest


class Sharding:
    """Assigns runs to shards in turn, in the order of their plan. That order is the same on every machine.

    A run is never divided, because its seeds share their greedy requests and its items share a training. Runs that
    share a training, an equal-cost control or a comparison under `--until-decided` stay together for the same reason.
    """

    def __init__(self) -> None:
        self._turns: dict[str, int] = {}

    def includes(self, entry: Entry, backbone: object, settings: Settings) -> bool:
        """Return whether a run belongs to the shard that the settings name. Ask this of every run, in order."""
        if not settings.shard:
            return True
        index, count = settings.shard
        return self._turns.setdefault(digest(_bundle(entry, backbone, settings)), len(self._turns)) % count == index


def _bundle(entry: Entry, backbone: object, settings: Settings) -> Sequence[object]:
    """Describe what the runs that must stay together have in common."""
    where = [str(backbone), entry.task.name, entry.task_options]
    if settings.until_decided and not settings.baseline:
        return where[1:]
    if settings.equal_cost:
        return where
    fit = entry.system.fit
    return [*where, entry.system.name, options.taken_by(fit, entry.options) if fit else entry.options]
