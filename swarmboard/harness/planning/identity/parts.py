"""The parts of a run's identity: hashes of its data, prompts, grader and system, and descriptions of its models."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from swarmboard.harness.contracts import Task
from swarmboard.harness.engines.provider import Backbone
from swarmboard.harness.engines.weights import Weights
from swarmboard.harness.errors import BadInput, blamed_on
from swarmboard.harness.planning.identity import first_release
from swarmboard.harness.planning.identity.code_digest import REVISIONS, data_digest
from swarmboard.harness.planning.identity.fingerprint import is_built_in
from swarmboard.harness.planning.identity.lineage import Lineage
from swarmboard.harness.planning.identity.origins import is_ours
from swarmboard.harness.planning.selection import Entry
from swarmboard.harness.util.hashing import derive_seed, digest, is_plain

T = TypeVar("T")


@dataclass
class Identity:
    """The identity of one run, with each part under the value that the earlier runs know it by."""

    lineage: Lineage
    fingerprints: dict[str, str] = field(default_factory=dict)
    grader_version: int = 0
    aliases: list[tuple[Any, Any]] = field(default_factory=list)

    def stored(self, today: T, formerly: Iterable[T]) -> T:
        """Return the value to store for one part, and note it as an alias if it is that of the first release."""
        if (value := self.lineage.name_in_use(today, formerly)) != today:
            self.alias(today, value)
        return value

    def alias(self, today: Any, former: Any) -> None:
        """Note that the first release had another value for a part, unless one is noted already."""
        if today != former and all(known != today for known, _ in self.aliases):
            self.aliases.append((today, former))

    def of_weights(self, weights: Weights) -> dict[str, str]:
        """Return the identity to store for a model that is fine-tuned."""
        formerly = weights.former_identities()
        return self.stored(weights.identity(), formerly) if formerly else weights.identity()

    def of_model(self, backbone: Backbone) -> Backbone:
        """Return the backbone with the identity to store, and with its other identities as its aliases."""
        if not backbone.weights or backbone.weights.is_published:
            return backbone
        formerly = [backbone.identity | former for former in backbone.weights.former_identities()]
        stored = self.stored(backbone.identity, formerly)
        others = [each for each in (backbone.identity, *formerly) if each != stored]
        return replace(backbone, identity=stored, aliases=others)

    def name_of(self, backbone: Backbone) -> str:
        """Return the backbone's name to store. A copy of a model's folder takes the name of the original."""
        if not backbone.weights or backbone.weights.is_published:
            return backbone.name
        return self.lineage.backbone_name(backbone.name, backbone.identity)


class IdentityMaker:
    """Works out the identities of a command's runs, and hashes each task only once."""

    def __init__(self, lineage: Lineage, system_files: Sequence[Path]) -> None:
        self._lineage, self._system_files = lineage, system_files
        self._of_tasks: dict[int, tuple[Identity, Entry]] = {}

    def identity_of(self, entry: Entry) -> Identity:
        if id(entry.task) not in self._of_tasks:
            self._of_tasks[id(entry.task)] = self._of_task(entry), entry
        shared, _ = self._of_tasks[id(entry.task)]
        identity, code = replace(shared, aliases=list(shared.aliases)), entry.system_code
        if not is_built_in(entry.system):
            code = identity.stored(code, first_release.system_digests(entry.system, self._system_files))
        identity.fingerprints = shared.fingerprints | {"system": code}
        return identity

    def _of_task(self, entry: Entry) -> Identity:
        """Hash a task. Its prompts count besides its code, since a user's task may read them from a file."""
        task, identity, problems = entry.task, Identity(self._lineage), entry.task.problems.items()
        with blamed_on(f"The task {task.name} cannot make its prompts", BadInput):
            prompts = [problem.prompt for _, problem in problems]

        def part(today: T, former: T | None) -> T:
            if former == today:
                return today
            value = identity.stored(today, [former] if former else [])
            identity.alias(today, former or today)  # reports use it to compare runs from before and after an upgrade
            return value

        former_labels, today = task.labels_in_first_release(), items_digest(task, task.labels)
        unchanged = former_labels is task.labels
        identity.fingerprints["data"] = today if unchanged else part(today, items_digest(task, former_labels))
        if entry.few_shot:
            identity.fingerprints["examples"] = entry.few_shot.fingerprint
        if is_built_in(type(task)):
            identity.fingerprints["prompts"] = digest(entry.task_code, prompts)
            identity.grader_version = task.grader_version
            return identity
        kinds = {
            base.__name__ for kind in set(map(type, task.problems.values())) for base in kind.__mro__ if is_ours(base)
        }
        parsers = {name: REVISIONS[name] for name in sorted(kinds & REVISIONS.keys())}
        if parsers or task.grader_settings:
            identity.fingerprints["grader"] = digest(parsers, task.grader_settings)
        former = None if parsers else first_release.task_digest(type(task))
        splits = [[sorted(items) for items in vars(fold).values()] for fold in entry.folds.values()]
        identity.fingerprints["prompts"] = part(
            digest(entry.task_code, prompts, splits, *_further_data(task)), former and digest(former, prompts)
        )
        identity.grader_version = task.grader_version or part(
            derive_seed(entry.task_code), derive_seed(former) if former else None
        )
        return identity


def items_digest(task: Task, labels: dict[str, Any]) -> str:
    """Hash a task's questions and groups with these labels."""
    return digest([(item, each.question, each.group, labels[item]) for item, each in task.problems.items()])


def _further_data(task: Task) -> list[str]:
    """Hash what a user's task has loaded besides its prompts and plain labels, such as a rubric, if there is any."""
    held = {name: each for name, each in vars(task).items() if name not in ("problems", "labels", "splits", "_ids")}
    problems = [each for each in task.problems.values() if not is_ours(type(each))]
    labels = [each for each in task.labels.values() if not is_plain(each)]  # how one prints may leave something out
    return [data_digest([held, problems, labels])] if not is_ours(type(task)) and (held or problems or labels) else []
