"""`--equal-cost`: running a track's sampling baseline at the cost of each of the other systems."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from swarmboard.built_in import TRACKS
from swarmboard.harness.config.settings import Settings
from swarmboard.harness.errors import BadInput
from swarmboard.harness.planning.jobs import Job, make_plan
from swarmboard.harness.planning.selection import control_of
from swarmboard.harness.storage.format import JUDGE_ROLE, Run
from swarmboard.harness.storage.money import mixes_models, samples_for, unpriced
from swarmboard.harness.storage.summary import summarise


def check_prices(jobs: Sequence[Job]) -> None:
    """Raise `BadInput` if a job's control has to be matched in dollars, and its models' prices do not allow that."""
    for manifest in (job.manifest for job in jobs if control_of(job) and mixes_models(job.manifest)):
        reason = f"--equal-cost: {manifest.system} uses several models, so its control must cost the same in dollars."
        if missing := unpriced(manifest):
            raise BadInput(f"{reason} Add {' '.join(f'--price {name}=IN,OUT' for name in missing)}.")
        if not any(manifest.prices[manifest.backbone.lower()][:2]):
            raise BadInput(f"{reason} No number of samples does so while {manifest.backbone} is free.")


def run_controls(settings: Settings, jobs: Sequence[Job], execute: Callable[[list[Job]], None]) -> list[Job]:
    """Run the equal-cost controls for these finished jobs, and return the controls' jobs.

    The baseline first runs with one sample, to measure the cost of a sample. It then runs with each number of samples
    that matches a job's cost. Runs with more samples reuse the replies of those with fewer.

    Args:
        settings: The command's settings.
        jobs: The runs to make controls for.
        execute: A function that carries out a list of jobs.
    """
    peers: dict[tuple[int, str], list[Job]] = {}
    for job in jobs:
        if control_of(job):
            peers.setdefault((id(job.task), job.backbone.name), []).append(job)
    execute(singles := [job for own in peers.values() for job in _controls(settings, own[0], [1])])
    votes = []
    for own, single in zip(peers.values(), singles, strict=True):
        unit = summarise(Run(single.folder, single.manifest))
        matching = {samples_for(job.manifest, summarise(Run(job.folder, job.manifest)), unit) for job in own}
        if counts := sorted(count for count in matching if count and count > 1):
            votes += _controls(settings, own[0], counts)
    execute(votes)
    return singles + votes


def _controls(settings: Settings, like: Job, samples: list[int]) -> list[Job]:
    """Plan a control for each number of samples, on the same task and backbone as the job `like`."""
    control = TRACKS[like.task.track].control
    assert control
    values = {f"{like.task.name}.{name}".lower(): [value] for name, value in like.task_options.items()}
    backbone = [name for name in settings.backbone if str(name) == str(like.backbone.name)]
    judge = {JUDGE_ROLE: settings.model[JUDGE_ROLE]} if like.judge else {}
    chosen = {
        "system": [control.system],
        "task": [type(like.task)],
        "backbone": backbone,
        "model": judge,
        "include": [],
    }
    jobs = make_plan(
        settings.model_copy(update=chosen | {"set": values | {f"{control.system}.{control.option}": samples}})
    )
    return [replace(job, manifest=job.manifest.model_copy(update={"control": True})) for job in jobs]
