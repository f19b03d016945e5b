"""`--until-decided`: letting runs go on only until their comparisons are decided.

A comparison is judged on the first items in their fixed order, once both runs have finished all of those with every
seed. So the decision does not depend on which replies arrive first, nor on how often the command was resumed.
"""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from swarmboard.harness.execution.progress import RunProgress
from swarmboard.harness.planning.jobs import Job
from swarmboard.harness.planning.pairings import Pairing
from swarmboard.harness.storage.format import Decision, Manifest, Record, Run
from swarmboard.harness.storage.sequential import AnytimeDifference, anytime_difference, looks


class Tally:
    """A run's results so far, with a row for each of these items and a column for each seed."""

    def __init__(self, run: Run, items: Sequence[str]) -> None:
        self.places = {item: place for place, item in enumerate(items)}
        shape = len(items), run.manifest.scope.seeds
        self.scores, self.tokens = np.full(shape, np.nan), np.zeros(shape)
        self.is_estimate = np.zeros(shape, bool)
        self.finished = 0
        """The number of items at the beginning that have a result for every seed."""
        for record in run.records():
            if record.item in self.places:
                self.add(record)

    def add(self, record: Record) -> None:
        """Count the result of one item and seed."""
        at = self.places[record.item], record.seed
        self.scores[at], self.tokens[at] = record.score, record.prompt_tokens + record.completion_tokens
        self.is_estimate[at] = record.estimated_calls
        while self.finished < len(self.scores) and not np.isnan(self.scores[self.finished]).any():
            self.finished += 1


class Comparison:
    """The state of one comparison, which is looked at again whenever enough further items are finished."""

    def __init__(self, pairing: Pairing, own: Tally, other: Tally) -> None:
        self.pairing, self._own, self._other = pairing, own, other
        self._looks = looks(len(own.scores))
        self.next_look: int | None = next(self._looks)
        """The number of items that the next look needs, or None if there will be none."""
        self.difference: AnytimeDifference | None = None
        self.decision: Decision | None = None

    def look(self) -> bool:
        """Take the looks that are due, and return whether there was any."""
        before, pairing = self.difference, self.pairing
        while (items := self.next_look) and items <= min(self._own.finished, self._other.finished):
            own, other = self._own.scores[:items], self._other.scores[:items]
            trained = pairing.against.manifest.is_trained, pairing.job.manifest.is_trained
            self.difference = anytime_difference(other, own, pairing.comparisons, trained)
            if outcome := self.difference.outcome(pairing.margin, one_sided=pairing.is_gate):
                tallies = self._own, self._other
                self.decision = Decision(
                    run=_title(pairing.job.manifest),
                    against=self._against,
                    fingerprints=(pairing.job.manifest.fingerprint, pairing.against.manifest.fingerprint),
                    outcome=outcome,
                    items=items,
                    scores=(own.mean(), other.mean()),
                    tokens=(tallies[0].tokens[:items].mean(), tallies[1].tokens[:items].mean()),
                    tokens_estimated=any(tally.is_estimate[:items].any() for tally in tallies),
                    interval=self.difference.interval,
                    margin=pairing.margin,
                    comparisons=pairing.comparisons,
                )
            self.next_look = None if self.decision else next(self._looks, None)
        return self.difference is not before

    @property
    def _against(self) -> str:
        return "the baseline" if self.pairing.is_gate else _title(self.pairing.against.manifest)

    def describe(self) -> str:
        """Say how far the interval has narrowed, for the progress display."""
        if not (gap := self.difference):
            return ""
        state = self.decision.outcome if self.decision else "undecided"
        low, high = gap.interval
        return f"{low:+.3f} to {high:+.3f} against {self._against} on {gap.items} items: {state}"


class Referee:
    """Decides the comparisons of a command, and holds back the items that none of them needs yet.

    Args:
        pairings: The comparisons. A run that is in none of them is never held back.
        progress: The progress display of each run, by its folder.
    """

    def __init__(self, pairings: Sequence[Pairing], progress: Mapping[Path, RunProgress]) -> None:
        self._progress, self._waiting = progress, list[asyncio.Future[None]]()
        jobs = {job.folder: job for pairing in pairings for job in pairing.jobs}
        self._tallies = {folder: Tally(Run(folder, job.manifest), list(job.items)) for folder, job in jobs.items()}
        self._comparisons: dict[Path, list[Comparison]] = {folder: [] for folder in jobs}
        for pairing in pairings:
            job, against = pairing.job, pairing.against
            other = Tally(against, list(job.items)) if isinstance(against, Run) else self._tallies[against.folder]
            comparison = Comparison(pairing, self._tallies[job.folder], other)
            for each in pairing.jobs:
                self._comparisons[each.folder].append(comparison)
        for job in jobs.values():
            self._look(job)

    async def admits(self, job: Job, item: str, ahead: int) -> bool:
        """Wait until an item is needed, and return False if it never will be.

        A run may be `ahead` items past those that the next look needs, so that the model does not wait for the look.
        """
        if not (comparisons := self._comparisons.get(job.folder)):
            return True
        while needed := [each.next_look for each in comparisons if each.next_look]:
            if self._tallies[job.folder].places[item] < max(needed) + ahead:
                return True
            self._waiting.append(change := asyncio.get_running_loop().create_future())
            await change
        return False

    def add(self, job: Job, record: Record) -> None:
        """Count a finished item."""
        if tally := self._tallies.get(job.folder):
            tally.add(record)
            self._look(job)

    def give_up(self, job: Job) -> None:
        """End a run's comparisons for this command, because an item or a training of it was left unfinished."""
        for comparison in self._comparisons.get(job.folder, ()):
            comparison.next_look = None
        self._wake()

    def decisions(self, job: Job) -> list[Decision]:
        """Return the decisions of all the comparisons that a run is in, or none while any of them is undecided."""
        found = [each.decision for each in self._comparisons.get(job.folder, ())]
        return list(filter(None, found)) if all(found) else []

    def _look(self, job: Job) -> None:
        for comparison in self._comparisons[job.folder]:
            if comparison.look():
                self._progress[comparison.pairing.job.folder].comparison = comparison.describe()
                for each in comparison.pairing.jobs:
                    self._progress[each.folder].is_decided = bool(self.decisions(each))
                self._wake()

    def _wake(self) -> None:
        while self._waiting:
            if not (change := self._waiting.pop(0)).done():
                change.set_result(None)


def _title(manifest: Manifest) -> str:
    own = [f"{name}={value}" for name, value in manifest.changed_system_settings.items()]
    return manifest.system + f" ({', '.join(own)})" * bool(own) + f" on {manifest.backbone}" * manifest.uses_model
