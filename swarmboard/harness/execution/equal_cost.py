"""`--equal-cost`: running a track's sampling baseline with as many tokens as each of the other systems has used."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from swarmboard.built_in import TRACKS
from swarmboard.harness.config.settings import Settings
from swarmboard.harness.planning.jobs import Job, make_plan
from swarmboard.harness.storage.format import JUDGE_ROLE, Run
from swarmboard.harness.storage.summary import samples_for, summarise


def run_controls(settings: Settings, jobs: Sequence[Job], execute: Callable[[list[Job]], None]) -> list[Job]:
    """Run the equal-cost controls for these finished jobs, and return the controls' jobs.

    The baseline first runs with one sample, to measure the cost of a sample. It then runs with each number of samples
    that matches a job's tokens. Runs with more samples reuse the replies of those with fewer.

    Args:
        settings: The command's settings.
        jobs: The runs to make controls for.
        execute: A function that carries out a list of jobs.
    """
    peers: dict[tuple[int, str], list[Job]] = {}
    for job in jobs:
        control = TRACKS[job.task.track].control
        if control and job.uses_model and job.system.name != control.system:
            peers.setdefault((id(job.task), job.backbone.name), []).append(job)
    execute(singles := [job for own in peers.values() for job in _controls(settings, own[0], [1])])
    votes = []
    for own, single in zip(peers.values(), singles, strict=True):
        unit_cost, *costs = (summarise(Run(job.folder, job.manifest)) for job in (single, *own))
        if counts := sorted({samples_for(cost, unit_cost) for cost in costs} - {1}):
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
