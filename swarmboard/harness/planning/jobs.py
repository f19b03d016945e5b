"""Turns a command's settings into its list of runs. Whatever is wrong with them shows here, before any request."""

import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from swarmboard.harness import options, sandbox
from swarmboard.harness.config.settings import Settings
from swarmboard.harness.contracts import Task
from swarmboard.harness.engines.provider import Backbone
from swarmboard.harness.engines.resolve import no_backbone, resolve
from swarmboard.harness.errors import BadInput, say
from swarmboard.harness.models.decoding import Decoding
from swarmboard.harness.models.handle import Transport
from swarmboard.harness.models.recorded import Recorded
from swarmboard.harness.planning.decorator import roles
from swarmboard.harness.planning.identity.fingerprint import is_built_in
from swarmboard.harness.planning.identity.lineage import Lineage
from swarmboard.harness.planning.identity.parts import Identity, IdentityMaker
from swarmboard.harness.planning.registry import python_files
from swarmboard.harness.planning.selection import Entry, Selection, entries, judge_of, select_to_run, tuned_options
from swarmboard.harness.storage.format import (
    FORMAT_VERSION,
    JUDGE_ROLE,
    NO_BACKBONE,
    RECORDED,
    Manifest,
    Role,
    Run,
    Scope,
)
from swarmboard.harness.util.hashing import digest

FINGERPRINTED = {"task", "system", "backbone", "split", "options", "task_options", "request", "model", "tuned_models"}
FINGERPRINTED |= {"roles", "fingerprints", "grader_version"}
"""The fields of a manifest that its fingerprint is made from. Adding one would start every user's runs again."""


@dataclass(frozen=True)
class Job(Entry):
    """One planned run: a system on a task and a backbone, with its manifest and the folder to keep it in."""

    backbone: Backbone
    roles: dict[str, Backbone]
    judge: Backbone | None
    """The model that grades the answers, if the task uses one."""
    manifest: Manifest
    folder: Path
    earlier: Sequence[Run] = ()
    """The other runs of its row, the newest first. Their replies are reused."""

    @property
    def models(self) -> dict[str, Backbone]:
        """The model of each role. The backbone's role is the empty string."""
        return {"": self.backbone, **self.roles}

    def with_pools(self, transports: Mapping[str, Transport]) -> dict[str, Transport | Recorded]:
        """Return the transport of each role, after putting its pool in front of it if its replies are recorded."""
        return {
            role: Recorded(pool(self.task.name), transport) if (pool := self.models[role].pool) else transport
            for role, transport in transports.items()
        }

    def training_of(self, manifest: Manifest) -> str:
        """Hash all that a run's training depends on. Runs of this system with the same hash share one training."""
        taught = options.taken_by(self.system.fit, manifest.options)
        return digest(_fingerprinted(manifest) | {"options": taught, "split": None})


def make_plan(settings: Settings) -> list[Job]:
    """Plan one run for each task, system, backbone and point of a sweep."""
    selection, lineage = select_to_run(settings), Lineage(settings.out)
    resolved = _resolve_models(settings, selection.those(with_model=True), lineage)
    resolved[NO_BACKBONE] = {NO_BACKBONE: no_backbone(selection.those(with_model=False).to_tune)}
    maker, jobs = IdentityMaker(lineage, python_files(settings.system)), dict[Path, Job]()
    for entry in entries(settings, selection):
        for name in entry.backbones(settings):
            known, identity = resolved[name], maker.identity_of(entry)
            backbone = identity.of_model(known[name])
            cast = {role: identity.of_model(known[model]) for role, model in entry.role_models(settings, name).items()}
            judge = None
            if judge_name := judge_of(entry.task, settings):
                judge = identity.of_model(as_judge(known.get(judge_name) or resolve([judge_name], settings, ())[0]))
            _check_pools(entry, [backbone, *cast.values()])
            manifest = _manifest(settings, entry, identity, backbone, cast, judge)
            folder = _folder(settings, entry, manifest)
            if manifest.backbone != backbone.name and all(job.backbone.name != backbone.name for job in jobs.values()):
                say(f"{backbone.name} holds the same model as {manifest.backbone}, so its runs go under that name.")
            chosen = {option: manifest.options[option] for option in manifest.tuned_models}
            fields: dict[str, Any] = vars(entry) | {"options": entry.options | chosen}
            earlier = [] if manifest.is_scripted else lineage.earlier_runs(manifest, folder)
            jobs[folder] = Job(
                **fields, backbone=backbone, roles=cast, judge=judge, manifest=manifest, folder=folder, earlier=earlier
            )
    return list(jobs.values())


def _check_pools(entry: Entry, models: Sequence[Backbone]) -> None:
    """Refuse a run for which recorded replies are missing, or were given to other questions."""
    task = entry.task
    for model in models:
        if not model.pool:
            continue
        if entry.task_options.get("shots") or (model.identity[RECORDED] and not is_built_in(type(task))):
            raise BadInput(
                f"The replies of {model.name} were not given to these prompts of {task.name}. Use a live model."
            )
        if lacking := [item for item in entry.items if item not in model.pool(task.name).samples]:
            raise BadInput(
                f"{model.name} has no reply to {len(lacking)} of the {len(entry.items)} items of {task.name}, such as "
                f"{lacking[0]}. Choose the items that it has: on mmlu-pro with --set shared=true, and for a file with "
                "the same --split and --limit as the run that made it."
            )


def as_judge(model: Backbone) -> Backbone:
    """Return a model without the command's output limits and request fields, which are meant for the systems."""
    if model.pool:
        raise BadInput(f"{model.name} has no recorded verdicts, so it cannot judge. Name a live model as the grader.")
    return replace(model, decoding=Decoding(model.decoding.preset))


def replayed_job(settings: Settings, entry: Entry, recorded: Manifest, stand_in: Backbone, how: str) -> Job:
    """Plan the replay of a recorded run with today's code.

    Its fingerprint names the recorded run, so that `bench run` never resumes a replay as if it were a live run.
    """
    identity = IdentityMaker(Lineage(settings.out), python_files(settings.system)).identity_of(entry)
    today = {
        "format_version": FORMAT_VERSION,
        "options": entry.stored_options,
        "task_options": entry.task_options,
        "former_names": entry.former_names,
        "fingerprints": recorded.fingerprints | identity.fingerprints | {"recorded": f"{recorded.recording} {how}"},
        **_as_of_now(entry.task, identity, settings),
    }
    manifest = _sealed(Manifest(**dict(recorded) | today))

    def pool_or_stand_in(name: str, identity: dict[str, Any]) -> Backbone:
        if RECORDED not in identity:
            return stand_in
        name = f"{RECORDED}:{identity[RECORDED]}" if identity[RECORDED] else name
        if (
            not name.lower().startswith(f"{RECORDED}:")
            or (found := resolve([name], settings, ())[0]).identity != identity
        ):
            raise BadInput(
                f"The recorded replies of {name} have changed or moved since the run, so it cannot be replayed."
            )
        return found

    backbone, judge = pool_or_stand_in(manifest.backbone, manifest.model), stand_in if manifest.judge else None
    cast = {name: pool_or_stand_in(role.name, role.model) for name, role in manifest.roles.items()}
    folder = _folder(settings, entry, manifest)
    return Job(**vars(entry), backbone=backbone, roles=cast, judge=judge, manifest=manifest, folder=folder)


def _folder(settings: Settings, entry: Entry, manifest: Manifest) -> Path:
    name = _file_name(f"{entry.system.name}-{manifest.fingerprint[:10]}")
    return runs_folder(settings, entry, manifest.backbone) / name


def runs_folder(settings: Settings, entry: Entry, backbone: object) -> Path:
    """Return the folder that holds all runs on one task and backbone."""
    return settings.out / _file_name(entry.task.name) / _file_name(str(backbone))


def _resolve_models(settings: Settings, selection: Selection, lineage: Lineage) -> dict[Any, dict[Any, Backbone]]:
    """Resolve each backbone together with the models of the roles, which have to run at the same time as it."""
    played = {role.lower() for system, _ in selection.systems for role in roles(system.solve, settings.model)}
    others = [name for role, name in settings.model.items() if role in (*played, JUDGE_ROLE)]
    systems, tasks = {system.name for system, _ in selection.systems}, {task.name for task, _ in selection.tasks}
    resolved = {}
    for name in settings.backbone if selection.systems else ():
        names = list(dict.fromkeys([name, *others]))
        before = lineage.tuned_before(str(name), systems, tasks) if "auto" in selection.to_tune else None
        resolved[name] = dict(zip(names, resolve(names, settings, selection.to_tune, before), strict=True))
    return resolved


def _manifest(
    settings: Settings,
    entry: Entry,
    identity: Identity,
    backbone: Backbone,
    cast: Mapping[str, Backbone],
    judge: Backbone | None,
) -> Manifest:
    task, system, values = entry.task, entry.system, entry.options
    tuned = {name: backbone.tuned[values[name]] for name in tuned_options(system, values)}
    fingerprints = dict(identity.fingerprints)
    if system.fit:
        fingerprints["training"] = digest([(fold.train, fold.dev) for fold in entry.folds.values()])
    if judge:
        fingerprints["judge"] = digest(judge.identity, judge.decoding.describe())
    manifest = Manifest(
        task=task.name,
        system=system.name,
        backbone=identity.name_of(backbone),
        track=task.track,
        ceiling=system.ceiling,
        floor=system.floor,
        split=settings.split,
        options=entry.stored_options | {name: chosen for name, (chosen, _) in tuned.items()},
        task_options=entry.task_options,
        former_names=entry.former_names,
        request=backbone.decoding.describe(),
        item_limits=settings.item_limits,
        changed=entry.changed(settings),
        model=backbone.identity,
        tuned_models={name: identity.of_weights(weights) for name, (_, weights) in tuned.items()},
        roles={role: _as_role(other) for role, other in cast.items()},
        judge=_as_role(judge) if judge else None,
        fingerprints=fingerprints,
        engine=backbone.engine,
        concurrency=backbone.concurrency,
        timeout=backbone.timeout,
        **_as_of_now(task, identity, settings),
        scope=Scope(seeds=max(entry.seeds) + 1, items=list(entry.items)),
    )
    names = {manifest.backbone: backbone.name} | {model.name: model.name for model in cast.values()}
    prices = {name.lower(): price for name, given in names.items() if (price := settings.about(given).price)}
    priced = {"prices": prices, "priced": manifest.started} if prices and entry.uses_model else {}
    return _sealed(manifest.model_copy(update=priced))


def _as_role(model: Backbone) -> Role:
    return Role(name=model.name, model=model.identity, engine=model.engine, request=model.decoding.describe())


def environment_of(task: Task, *, require_sandbox: bool) -> dict[str, str]:
    """Return how the task is graded on this machine, and refuse a weak sandbox if a full one is required."""
    if "sandbox" in (environment := task.environment()) and require_sandbox:
        sandbox.require()
    return environment


def _as_of_now(task: Task, identity: Identity, settings: Settings) -> dict[str, Any]:
    """Return the fields of a manifest that a replay works out afresh, such as the start time and the versions."""
    started = datetime.now(UTC).isoformat(timespec="microseconds")
    return {
        "grader_version": identity.grader_version,
        "aliases": identity.aliases,
        "environment": environment_of(task, require_sandbox=settings.require_sandbox),
        "versions": _versions(),
        "started": started,
    }


def _sealed(manifest: Manifest) -> Manifest:
    """Return the manifest with its fingerprint filled in."""
    manifest = Manifest.model_validate_json(manifest.model_dump_json())  # as it will be read back
    return manifest.model_copy(update={"fingerprint": digest(_fingerprinted(manifest))})


def _fingerprinted(manifest: Manifest) -> dict[str, Any]:
    released = {name: manifest.as_released(getattr(manifest, name)) for name in ("options", "task_options")}
    return manifest.model_dump(include=FINGERPRINTED) | released | manifest.item_limits


def _file_name(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).strip("._")[-100:] or "model"


@cache
def _versions() -> dict[str, str]:
    names = ("swarmboard", "torch", "transformers", "peft", "vllm", "lm_eval")
    installed = {name: found.version for name in names for found in metadata.distributions(name=name)}
    return {"python": platform.python_version(), **installed}
