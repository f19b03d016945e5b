"""`--until-decided`: which run is compared with which."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from swarmboard.harness.config.settings import Settings
from swarmboard.harness.errors import BadInput, say
from swarmboard.harness.planning.jobs import Job
from swarmboard.harness.storage.format import Run, find_runs

DEFAULT_MARGIN = 0.01


@dataclass(frozen=True)
class Pairing:
    """One comparison that a command is to decide."""

    job: Job
    """The run to judge."""
    against: Job | Run
    """Another run of the command, or a finished one from `--baseline`."""
    comparisons: int
    """The number of comparisons that share the chance of an error with this one, itself included."""
    margin: float
    """The largest difference that does not matter."""

    @property
    def jobs(self) -> list[Job]:
        """The one or two runs that must go on until the comparison is decided."""
        return [each for each in (self.job, self.against) if isinstance(each, Job)]

    @property
    def is_gate(self) -> bool:
        """Whether it only asks if the score has dropped below a baseline's."""
        return isinstance(self.against, Run)

    @property
    def spans_backbones(self) -> bool:
        """Whether its runs are on different backbones, which then cannot take turns."""
        return len({job.backbone.name for job in self.jobs}) > 1


def plan_pairings(jobs: Sequence[Job], settings: Settings) -> list[Pairing]:
    """Return the comparisons that the settings ask for, or raise `BadInput` if they cannot be made."""
    if not settings.until_decided:
        if settings.margin is not None or settings.baseline:
            raise BadInput("--margin and --baseline go with --until-decided.")
        return []
    if settings.equal_cost:
        raise BadInput("--equal-cost needs the cost of a finished run, so it cannot go with --until-decided.")
    if settings.seeds == 1 and (learner := next((job for job in jobs if job.system.fit), None)):
        say(f"Warning: with one seed, the decision is about one training of {learner.system.name}, not the method.")
    margin = DEFAULT_MARGIN if settings.margin is None else settings.margin
    if settings.baseline:
        stored = find_runs(settings.baseline)
        return [Pairing(job, _baseline_of(job, stored), len(jobs), margin) for job in jobs]
    pairs = [(job, first) for job in jobs if (first := _reference_of(job, jobs)) is not job]
    if jobs and not pairs:
        raise BadInput("--until-decided needs two runs to compare. Name a second system or backbone, or a --baseline.")
    counts = Counter(first.folder for _, first in pairs)
    pairings = [Pairing(job, first, counts[first.folder], margin) for job, first in pairs]
    local = sorted({job.backbone.name for job in jobs if job.backbone.weights})
    if len(local) > 1 and any(pairing.spans_backbones for pairing in pairings):
        raise BadInput(
            f"--until-decided would have to run {' and '.join(local)} at the same time, but local models take turns. "
            "Serve them, or compare systems that all use a model."
        )
    return pairings


def _reference_of(job: Job, jobs: Sequence[Job]) -> Job:
    """Return the run of the first system on a job's task and backbone. A lone system is compared between backbones."""
    first, *_ = peers = [other for other in jobs if other.task is job.task]
    firsts = [each for each in peers if (each.system, each.manifest.changed) == (first.system, first.manifest.changed)]
    on_same_backbone = (other for other in firsts if other.backbone.name == job.backbone.name)
    return next(on_same_backbone, first) if len(firsts) < len(peers) else first


def _baseline_of(job: Job, stored: Sequence[Run]) -> Run:
    """Return the newest finished run of a job's row that has the same items."""
    new = job.manifest
    versions = [
        view
        for run in stored
        if run.manifest.split == new.split
        and run.manifest.is_version_of(new)
        and run.folder.resolve() != job.folder.resolve()
        for view in run.views()
        if view.is_complete()
    ]
    about = f"{new.system} on {new.task}"
    if not versions:
        raise BadInput(f"--baseline has no finished run of {about} with the same backbone and options.")
    if not (fitting := [run for run in versions if set(run.manifest.scope.items) == job.items.keys()]):
        raise BadInput(f"The baseline's run of {about} has other items. Give the --limit that it was made with.")
    newest = max(fitting, key=lambda run: run.manifest.started)
    if len({each.as_of_today(each.fingerprints["data"]) for each in (new, newest.manifest)}) > 1:
        raise BadInput(f"The data of {new.task} have changed since {newest.folder} was made.")
    return newest
