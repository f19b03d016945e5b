"""From settings to the list of runs. Whatever is wrong with a command shows here, before any paid request."""

import platform
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from swarmboard.harness import options, sandbox
from swarmboard.harness.config import Settings
from swarmboard.harness.contracts import Task
from swarmboard.harness.entries import Entry, Selection, entries, select_to_run, tuned_options
from swarmboard.harness.errors import BadInput, blamed_on
from swarmboard.harness.hashing import digest
from swarmboard.harness.models.backbones import Backbone, no_backbone, resolve
from swarmboard.harness.runs import NO_BACKBONE, Manifest, Role, Scope
from swarmboard.harness.signatures import roles
from swarmboard.harness.sources import source_digest

FINGERPRINTED = {"task", "system", "backbone", "split", "options", "task_options", "request", "model", "tuned_models"}
FINGERPRINTED |= {"roles", "fingerprints", "grader_version"}


@dataclass(frozen=True)
class Job(Entry):
    """One run: a task, system, backbone and configuration."""

    backbone: Backbone
    roles: dict[str, Backbone]
    manifest: Manifest
    folder: Path

    def training_of(self, manifest: Manifest) -> str:
        """Equal for the runs of this job's system whose `fit` gets the same, so that one training serves them all."""
        taught = options.taken_by(self.system.fit, manifest.options)
        return digest(manifest.model_dump(include=FINGERPRINTED - {"options", "split"}), taught)


def make_plan(settings: Settings) -> list[Job]:
    selection = select_to_run(settings)
    teams = _teams(settings, selection.those(with_model=True))
    teams[NO_BACKBONE] = {NO_BACKBONE: no_backbone(selection.those(with_model=False).to_tune)}
    jobs, of_tasks = {}, {}
    for entry in entries(settings, selection):
        if id(entry.task) not in of_tasks:
            of_tasks[id(entry.task)] = _task_fingerprints(entry.task)
        for name in entry.backbones(settings):
            team = teams[name]
            cast = {role: team[model] for role, model in entry.role_models(settings, name).items()}
            manifest = _manifest(settings, entry, of_tasks[id(entry.task)], team[name], cast)
            folder = _folder(settings, entry, manifest)
            chosen = {option: manifest.options[option] for option in manifest.tuned_models}
            fields: dict[str, Any] = vars(entry) | {"options": entry.options | chosen}
            jobs[folder] = Job(**fields, backbone=team[name], roles=cast, manifest=manifest, folder=folder)
    return list(jobs.values())


def replayed_job(settings: Settings, entry: Entry, recorded: Manifest, stand_in: Backbone, how: str) -> Job:
    """Today's code with a recorded run's models. It names that run, so that `bench run` never takes it for its own."""
    today = {
        "options": entry.options,
        "task_options": entry.task_options,
        "fingerprints": recorded.fingerprints
        | {**_task_fingerprints(entry.task), "system": entry.source, "recorded": f"{recorded.recording} {how}"},
        **_as_of_now(entry.task, settings),
    }
    manifest = _sealed(Manifest(**dict(recorded) | today))
    roles, folder = dict.fromkeys(manifest.roles, stand_in), _folder(settings, entry, manifest)
    return Job(**vars(entry), backbone=stand_in, roles=roles, manifest=manifest, folder=folder)


def _folder(settings: Settings, entry: Entry, manifest: Manifest) -> Path:
    name = _file_name(f"{entry.system.name}-{manifest.fingerprint[:10]}")
    return runs_folder(settings, entry, manifest.backbone) / name


def runs_folder(settings: Settings, entry: Entry, backbone: object) -> Path:
    return settings.out / _file_name(entry.task.name) / _file_name(str(backbone))


def _teams(settings: Settings, selection: Selection) -> dict[Any, dict[Any, Backbone]]:
    """For each backbone, itself and the models of further roles, by name."""
    played = {role.lower() for system, _ in selection.systems for role in roles(system.solve)}
    others = [name for role, name in settings.model.items() if role in played]
    teams = {}
    for name in settings.backbone if selection.systems else ():
        names = list(dict.fromkeys([name, *others]))
        teams[name] = dict(zip(names, resolve(names, settings, selection.to_tune), strict=True))
    return teams


def _task_fingerprints(task: Task) -> dict[str, str]:
    """The prompts themselves count too, since a user's task may read them from a file."""
    problems = task.problems.items()
    with blamed_on(f"The task {task.name} cannot make its prompts", BadInput):
        prompts = [problem.prompt for _, problem in problems]
    return {
        "data": digest([(item, problem.question, problem.group, task.labels[item]) for item, problem in problems]),
        "prompts": digest(source_digest(type(task), *task.sources), prompts),
    }


def _manifest(
    settings: Settings, entry: Entry, of_task: Mapping[str, str], backbone: Backbone, cast: Mapping[str, Backbone]
) -> Manifest:
    task, system, values = entry.task, entry.system, entry.options
    tuned = {name: backbone.tuned[values[name]] for name in tuned_options(system, values)}
    fingerprints = {**of_task, "system": entry.source}
    if system.fit:
        fingerprints["training"] = digest([(fold.train, fold.dev) for fold in entry.folds.values()])
    manifest = Manifest(
        task=task.name,
        system=system.name,
        backbone=backbone.name,
        track=task.track,
        ceiling=system.ceiling,
        split=settings.split,
        options=values | {name: chosen for name, (chosen, _) in tuned.items()},
        task_options=entry.task_options,
        request=backbone.decoding.describe(),
        changed=entry.changed(settings),
        model=backbone.identity,
        tuned_models={name: {"id": weights.id, "revision": weights.revision} for name, (_, weights) in tuned.items()},
        roles={
            role: Role(name=other.name, model=other.identity, engine=other.engine, request=other.decoding.describe())
            for role, other in cast.items()
        },
        fingerprints=fingerprints,
        engine=backbone.engine,
        concurrency=backbone.concurrency,
        timeout=backbone.timeout,
        **_as_of_now(task, settings),
        scope=Scope(seeds=max(entry.seeds) + 1, items=list(entry.items)),
    )
    return _sealed(manifest)


def environment_of(task: Task, *, require_sandbox: bool) -> dict[str, str]:
    if "sandbox" in (environment := task.environment()) and require_sandbox:
        sandbox.require()
    return environment


def _as_of_now(task: Task, settings: Settings) -> dict[str, Any]:
    started = datetime.now(UTC).isoformat(timespec="microseconds")
    return {
        "grader_version": task.grader_version,
        "environment": environment_of(task, require_sandbox=settings.require_sandbox),
        "versions": _versions(),
        "started": started,
    }


def _sealed(manifest: Manifest) -> Manifest:
    manifest = Manifest.model_validate_json(manifest.model_dump_json())  # as it will be read back
    return manifest.model_copy(update={"fingerprint": digest(manifest.model_dump(include=FINGERPRINTED))})


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).strip("._")[-100:] or "model"


@cache
def _versions() -> dict[str, str]:
    names = ("swarmboard", "torch", "transformers", "peft", "vllm", "lm_eval")
    installed = {name: found.version for name in names for found in metadata.distributions(name=name)}
    return {"python": platform.python_version(), **installed}
