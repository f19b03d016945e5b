"""The format of a run folder, and its reader. Reports are made from this alone."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from swarmboard.harness.errors import BadInput
from swarmboard.harness.hashing import digest
from swarmboard.harness.journal import read_journal

FORMAT_VERSION = 1
MANIFEST, RECORDS, SUMMARY, TAPE = "run.json", "records.jsonl", "summary.json", "tape.jsonl.gz"
CALLS, TRACES, TRAINED, LOCAL = "calls.jsonl.gz", "traces.jsonl.gz", "trained", "local"
SCRIPTED = "scripted"
"""The engine of a stand-in model."""
NO_BACKBONE = "none"
"""The backbone and engine of a run that uses no model."""

Track = Literal["text", "embodied"]
Status = Literal["ok", "unparsed", "truncated", "overflow", "error"]
Schema = TypeVar("Schema", bound=BaseModel)


class Scope(BaseModel):
    """What a run must have to be complete."""

    seeds: int
    items: list[str]

    def covers(self, other: "Scope") -> bool:
        return self.seeds >= other.seeds and set(self.items) >= set(other.items)


class Role(BaseModel):
    name: str
    model: dict[str, Any]
    engine: str
    request: dict[str, Any]


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    task: str
    system: str
    backbone: str
    track: Track = "text"
    control: bool = False
    """Whether it was made only as another row's equal-cost control."""
    ceiling: bool = False
    split: str
    options: dict[str, Any]
    task_options: dict[str, Any]
    request: dict[str, Any]
    changed: dict[str, Any]
    """The options and request settings that differ from their defaults."""
    model: dict[str, Any]
    tuned_models: dict[str, dict[str, str]]
    roles: dict[str, Role] = {}
    fingerprints: dict[str, str]
    grader_version: int
    fingerprint: str = ""
    """Of everything above but `track`, `control`, `ceiling` and `changed`; it decides resume."""
    engine: str
    concurrency: int
    timeout: float
    environment: dict[str, str]
    versions: dict[str, str]
    started: str
    """Or asked for again, after another version of its row."""
    scope: Scope
    earlier_scopes: list[Scope] = []
    """Those that were finished before `scope` was asked for. Their results stand until a larger one is complete."""

    @property
    def row(self) -> str:
        """Equal for the runs of one configuration on one task and model, whatever their code."""
        roles = {name: role.model for name, role in self.roles.items()}
        return json.dumps((self.system, self.options, self.task_options, self.request, roles), sort_keys=True)

    @property
    def uses_model(self) -> bool:
        return self.backbone != NO_BACKBONE

    @property
    def recording(self) -> str:
        """How a replay names this run and scope."""
        return digest(self.fingerprint, dict(self.scope))

    @property
    def is_scripted(self) -> bool:
        return SCRIPTED in (self.engine, *(role.engine for role in self.roles.values()))


class Cost(BaseModel):
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Choice(BaseModel):
    """The scores of all that a selector chose from, best on dev first."""

    picked: int
    scores: list[float]


class Record(BaseModel):
    item: str
    seed: int
    status: Status
    answer: Any
    score: float
    calls: int
    depth: int
    prompt_tokens: int
    completion_tokens: int
    seconds: float
    compute_seconds: float = 0
    """The part of `seconds` that the system computed by itself. The rest is the model's."""
    truncated_calls: int
    fold: int
    group: str | None
    metrics: dict[str, float]
    notes: dict[str, Any]
    oracle: float | None = None
    """The best score among the system's candidates and its answer, where it names candidates."""
    choice: Choice | None = None
    roles: dict[str, Cost] = {}
    """The share of the costs above that falls to each further role."""


class TrainingRecord(BaseModel):
    seed: int
    fold: int
    cost: Cost
    weights: list[str]
    """The files under `local/` that solving needs."""
    artifact: Any


def differing(options: Mapping[str, Any], peers: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Those options that tell a run from the rest of its sweep."""
    return {name: value for name, value in options.items() if any(peer.get(name) != value for peer in peers)}


def training_name(seed: int, fold: int) -> str:
    return f"seed-{seed}-fold-{fold}"


@dataclass(frozen=True)
class Run:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Run":
        path = folder / MANIFEST
        content = _read_json(path)
        version = content.get("format_version") if isinstance(content, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise BadInput(f"{path} has format {version}; this version reads up to {FORMAT_VERSION}. Upgrade it.")
        return cls(folder, _checked(Manifest, content, path))

    def within(self, scope: Scope) -> "Run":
        return Run(self.folder, self.manifest.model_copy(update={"scope": scope, "earlier_scopes": []}))

    def is_complete(self) -> bool:
        return sum(1 for _ in self.records()) == self.manifest.scope.seeds * len(self.manifest.scope.items)

    def views(self) -> list["Run"]:
        """The run within each scope that it has to report."""
        scope, earlier = self.manifest.scope, self.manifest.earlier_scopes
        if earlier and self.is_complete():
            earlier = [other for other in earlier if not scope.covers(other)]
        return [self.within(each) for each in (*earlier, scope)]

    def records(self) -> Iterator[Record]:
        """Those within the scope, each item and seed once."""
        scope, path = self.manifest.scope, self.folder / RECORDS
        seen = dict.fromkeys(scope.items, 0)  # a bit per seed
        for entry in read_journal(path):
            record = _checked(Record, entry, path)
            if record.item in seen and 0 <= record.seed < scope.seeds and not seen[record.item] >> record.seed & 1:
                seen[record.item] |= 1 << record.seed
                yield record

    def training(self, seed: int, fold: int) -> TrainingRecord | None:
        path = self.folder / TRAINED / f"{training_name(seed, fold)}.json"
        return _checked(TrainingRecord, _read_json(path), path) if path.exists() else None

    def weights(self, seed: int, fold: int) -> Path:
        return self.folder / LOCAL / training_name(seed, fold)

    def trainings(self) -> list[TrainingRecord]:
        """Of the seeds within the scope, by seed and fold."""
        found = (_checked(TrainingRecord, _read_json(path), path) for path in (self.folder / TRAINED).glob("*.json"))
        return sorted((each for each in found if each.seed < self.manifest.scope.seeds), key=attrgetter("seed", "fold"))


def find_runs(root: Path) -> list[Run]:
    """The run folders at or under `root`."""
    runs = [Run.open(path.parent) for path in sorted(root.rglob(MANIFEST))]
    if not runs:
        raise BadInput(f"There are no runs in {root}. `bench run --out {root}` makes some.")
    return runs


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise BadInput(f"{path} is not valid JSON: {error}.") from error


def _checked(schema: type[Schema], content: Any, path: Path) -> Schema:
    try:
        return schema.model_validate(content)
    except ValidationError as errors:
        error = errors.errors()[0]
        raise BadInput(f"{path} is damaged at {'.'.join(map(str, error['loc']))!r}: {error['msg']}.") from None
