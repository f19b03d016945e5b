"""The files of a run folder, and how to read them. Reports are made from these files alone.

The field names below are the keys of stored JSON, so they cannot change. docs/results.md describes the folder.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, Field, ValidationError, model_validator
from pydantic_core import from_json

from swarmboard.built_in import DEFAULT_TRACK, TRACKS
from swarmboard.harness.errors import BadInput, cause, unknown
from swarmboard.harness.storage.journal import parts_of, read_part
from swarmboard.harness.util.files import read_text
from swarmboard.harness.util.hashing import digest
from swarmboard.harness.util.names import hint_at_path

FORMAT_VERSION = 2
"""The version of the folder format that this code writes, and the newest that it reads.

Version 1 had no `TRAINING_TAPE`, and no journal with several parts. So it is read and resumed as it is.
"""
MANIFEST, RECORDS, SUMMARY, TAPE = "run.json", "records.jsonl", "summary.json", "tape.jsonl.gz"
CALLS, TRACES, TRAINED, LOCAL = "calls.jsonl.gz", "traces.jsonl.gz", "trained", "local"
TRAINING_TAPE = "training-tape.jsonl.gz"
"""The replies that only training has needed. Neither a replay nor a report reads them."""
TAPES = (TAPE, TRAINING_TAPE)
PACKED_RECORDS = f"{RECORDS}.gz"
"""The records that `bench pack` has compressed. Those that come later are in `RECORDS`."""
JOURNALS = (RECORDS, PACKED_RECORDS, *TAPES, CALLS, f"{LOCAL}/{TRACES}")
"""The files of a run that hold JSON lines."""
RECORDED = "recorded"
"""The prefix of a backbone that replays recorded replies, and the key that marks its identity."""
SCRIPTED = "scripted"
"""The engine name that is stored for an `sb.ScriptedModel`."""
NO_BACKBONE = "none"
"""The backbone and engine name that is stored for a run without a model."""
JUDGE_ROLE = "grader"
"""The name under which `--model` gives a task its judge model."""
MOST_SEEDS = 1000
"""The maximum number of seeds in a run."""
LARGEST = 10**18
"""The maximum magnitude of any stored number."""
JSON_LIMIT_MB = 256
"""The maximum size of `run.json` or of a training record."""
ROUNDING = 1e-9
"""How far floating-point error may take a score outside the range from 0 to 1."""

Count = Annotated[int, Field(ge=0, le=LARGEST)]
Seed = Annotated[int, Field(ge=0, lt=MOST_SEEDS)]
FoldNumber = Annotated[int, Field(ge=-LARGEST, le=LARGEST)]
Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST, allow_inf_nan=False)]
Seconds = Annotated[float, Field(ge=0, le=LARGEST, allow_inf_nan=False)]
Score = Annotated[float, Field(ge=-ROUNDING, le=1 + ROUNDING, allow_inf_nan=False)]
Price = Annotated[tuple[Annotated[Number, Field(ge=0)], ...], Field(min_length=2, max_length=4)]
"""Dollars for a million tokens of input and of output, and optionally for cached input and for reasoning."""
Finish = Literal["stop", "length", "overflow", "refused"]
"""Why a model call ended: normally, at the output limit, on too long a prompt, or because its prompt was refused."""
Status = Literal["ok", "unparsed", "truncated", "overflow", "refused", "limit", "error"]
"""Whether an item has an answer: "ok" if one was graded, right or wrong, and otherwise the reason why not.

"truncated": a call hit the output limit. "overflow": a prompt exceeded the context window. "refused": the server
refused a prompt, as a content filter does. "limit": the item went past the limit on one item's calls, tokens or time.
"error": the system raised an exception. "unparsed": the reply held no answer for any other reason.
"""
Outcome = Literal["better", "worse", "level", "no worse"]
"""What `--until-decided` has found of a run. "level" and "no worse" are meant to within its margin."""
Schema = TypeVar("Schema", bound=BaseModel)


def _distinct(items: list[str]) -> list[str]:
    if len(set(items)) < len(items):
        raise ValueError("an item occurs twice")
    return items


def _is_none(value: object) -> bool:
    return value is None


def _is_zero(value: object) -> bool:
    return value == 0


def _known_track(name: str) -> str:
    if name not in TRACKS:
        raise ValueError(str(unknown("track", name, TRACKS)).removesuffix("."))
    return name


def _file_name(name: str) -> str:
    if name in ("", "..") or Path(name).name != name or len(name.encode(errors="replace")) > 255:
        raise ValueError("it should be a file's name, with no folder")
    return name


class _RequestSettings(BaseModel):
    """The decoding settings of one model, as `Decoding.describe` gives them."""

    max_tokens: Count
    """The limit on output tokens."""
    max_tokens_forced: bool
    """Whether that limit came from `--max-tokens`, and so overrides the system's own."""
    context: Count | None
    """The size of the context window in tokens, if it is known."""
    temperature_for_greedy: Number
    """The temperature that is used when a system asks for 0."""
    reasoning: bool
    """Whether its chat template opens the reasoning, like that of DeepSeek-R1."""
    fields: dict[str, Any]
    """The fields that `--request` adds to every request."""
    sampling: dict[Literal["top_p", "top_k"], Number] = {}
    """The fields that the model's preset adds to every sampled request."""
    max_reasoning_tokens: Count | None = None
    """The value of `--max-reasoning-tokens`, if it was given."""


def _request_settings(request: dict[str, Any]) -> dict[str, Any]:
    _RequestSettings.model_validate(request, strict=True)
    return request  # unchanged, because it goes into the fingerprint


RequestSettings = Annotated[dict[str, Any], AfterValidator(_request_settings)]


class Scope(BaseModel):
    """The seeds and items that a run must have records for to be complete."""

    seeds: int = Field(gt=0, le=MOST_SEEDS)
    """The number of seeds. They are numbered from 0."""
    items: Annotated[list[str], Field(min_length=1), AfterValidator(_distinct)]
    """The ids of the items."""

    def covers(self, other: "Scope") -> bool:
        """Return whether this scope includes every seed and item of the other."""
        return self.seeds >= other.seeds and set(self.items) >= set(other.items)


class Role(BaseModel):
    """The model that plays one of a system's further roles, such as its judge."""

    name: str
    """The model's name, as the user gave it."""
    model: dict[str, Any]
    """The model's identity, in the same form as `Manifest.model`."""
    engine: str
    """A description of what ran the model."""
    request: RequestSettings
    """The model's decoding settings."""


class Decision(BaseModel):
    """A comparison that `--until-decided` has settled on the first items of two runs."""

    run: str
    """The name of the run that was judged."""
    against: str
    """The name of the run that it was compared with."""
    fingerprints: tuple[str, str]
    """The fingerprints of those two runs."""
    outcome: Outcome
    """What was found of the judged run."""
    items: int = Field(gt=0, le=LARGEST)
    """The number of items on which it was found. They are the first of the scope."""
    scores: tuple[Score, Score]
    """The mean scores of the judged run and of the other, on those items."""
    tokens: tuple[Number, Number]
    """Their mean tokens for one of those items."""
    tokens_estimated: bool
    """Whether some of those tokens are estimates."""
    interval: tuple[Number, Number]
    """The 95% interval of the first score minus the second, which is valid although the runs were stopped."""
    margin: Score
    """The largest difference that was taken not to matter."""
    comparisons: int = Field(gt=0, le=LARGEST)
    """The number of comparisons that the interval allows for."""


class _Versioned(BaseModel):
    """The one field that `run.json` has in every version of the format."""

    format_version: int = Field(FORMAT_VERSION, gt=0)
    """The version of the run folder's format."""


class Manifest(_Versioned):
    """The contents of `run.json`: what was run, on which model, and under which conditions."""

    task: str
    """The task's name."""
    system: str
    """The system's name."""
    backbone: str
    """The name of the main model, or "none" if the system uses no model."""
    track: Annotated[str, AfterValidator(_known_track)] = DEFAULT_TRACK
    """The family of tasks that the run belongs to, such as "text"."""
    control: bool = False
    """Whether the run was made only as another run's equal-cost control."""
    ceiling: bool = False
    """Whether the system is a scripted upper bound, which leaderboards show outside the ranking."""
    floor: bool = False
    """Whether the system is a simple script that any method should beat."""
    split: str
    """The split that the items come from: "test", "dev" or "full"."""
    options: dict[str, Any]
    """The values of all the system's options. One that was added after its release is left out at its default."""
    task_options: dict[str, Any]
    """The values of all the task's options, including defaults."""
    former_names: dict[str, str] = {}
    """The name that each renamed option was released under, by its current name. Fingerprints use the former."""
    request: RequestSettings
    """The backbone's decoding settings, with the keys of `_RequestSettings`."""
    item_limits: dict[Literal["max_item_calls", "max_item_tokens", "max_item_seconds"], Number] = {}
    """The limits on one item that were given in place of the defaults."""
    changed: dict[str, Any]
    """The options, role models and request settings that differ from their defaults."""
    model: dict[str, Any]
    """The backbone's identity: a local model's id, revision, dtype and engine, or a served model's names and tag."""
    tuned_models: dict[str, dict[str, str]]
    """The identity of each local model that the system fine-tunes, by the option that names it."""
    roles: dict[str, Role] = {}
    """The model of each further role, by the role's name."""
    judge: Role | None = Field(None, exclude_if=_is_none)
    """The model that grades the answers, if the task uses one."""
    fingerprints: dict[str, str]
    """Hashes of the task's "data" and "prompts", and of the "system".

    A system that learns also has "training", a hash of its train and dev items. A replay also has "recorded", which
    names the run that it replays. Where they apply, "examples" is a hash of the few-shot examples, "grader" of how a
    user's task is graded, and "judge" of the judge model.
    """
    grader_version: int
    """The grader's declared version, or a hash of its code. Scores of different versions do not share a table."""
    fingerprint: str = ""
    """A hash of all the fields above except `format_version`, `track`, `control`, `ceiling`, `floor` and `changed`.

    A command resumes the run that has the same fingerprint. Its first ten digits end the folder's name.
    """
    aliases: list[tuple[str, str] | tuple[int, int] | tuple[dict[str, Any], dict[str, Any]]] = []
    """Parts of `identity` that the first release computed differently, each as (current value, former value)."""
    engine: str
    """A description of what ran the backbone, such as "transformers on cpu"."""
    concurrency: int
    """The maximum number of requests in flight. Latencies are comparable only where it is the same."""
    timeout: float
    """The seconds allowed for one request."""
    environment: dict[str, str]
    """Facts about how grading was done, such as the sandbox. Values of resumed runs are joined by " | "."""
    versions: dict[str, str]
    """The versions of Python, swarmboard and the main libraries."""
    started: str
    """The start time in UTC. It is reset when the run is extended, or requested again after a newer version."""
    scope: Scope
    """The seeds and items that were asked for."""
    earlier_scopes: list[Scope] = []
    """Scopes that were finished before `scope` was asked for. Each is reported until a complete one covers it."""
    decisions: list[Decision] = []
    """The comparisons because of which `--until-decided` has left the rest of the scope undone."""
    prices: dict[str, Price] = {}
    """The prices that were last given for the run's models, by their names in lower case."""
    priced: str | None = Field(None, exclude_if=_is_none)
    """When those prices were first given, in UTC. Reports use the newest price of each model for all its runs."""

    @model_validator(mode="after")
    def _check_consistent(self) -> Self:
        if "data" not in self.fingerprints:
            raise ValueError("'fingerprints' lacks 'data'")
        if missing := self.tuned_models.keys() - self.options.keys():
            raise ValueError(f"'options' lacks {min(missing)!r}, which 'tuned_models' names")
        return self

    def as_stored(self) -> str:
        """Return the text of `run.json`. Newer fields are left out while they are empty, so older files stay as is."""
        newer = "aliases", "former_names", "item_limits", "prices", "floor", "decisions"
        unused = {name for name in newer if not getattr(self, name)}
        return self.model_dump_json(indent=1, exclude=unused) + "\n"

    @property
    def row(self) -> str:
        """A key that all runs of one system and configuration share on a given task and model, whatever their code."""
        roles = {name: role.model for name, role in self.roles.items()}
        options = self.as_released(self.options), self.as_released(self.task_options)
        return json.dumps((self.system, *options, self.request | self.item_limits, roles), sort_keys=True)

    @property
    def changed_task_options(self) -> dict[str, Any]:
        """The options of the task that differ from their defaults."""
        return {name: value for name, value in self.changed.items() if name in self.task_options}

    @property
    def changed_system_settings(self) -> dict[str, Any]:
        """The system's options, role models and request settings that differ from their defaults."""
        return {name: value for name, value in self.changed.items() if name not in self.task_options}

    def as_released(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return these options under the names that they were released with, so that a rename makes no new run."""
        return {self.former_names.get(name, name): value for name, value in options.items()}

    @property
    def identity(self) -> list[Any]:
        """The hashes and descriptions of models that identify the run's code, data and weights."""
        models = self.model, *(role.model for role in self.other_models), *self.tuned_models.values()
        return [*self.fingerprints.values(), self.grader_version, *models]

    @property
    def grader(self) -> list[Any]:
        """All that decides which score a reply gets. Runs share a table only if it is the same."""
        return [
            self.grader_version,
            *(self.fingerprints[name] for name in ("grader", "judge") if name in self.fingerprints),
        ]

    @property
    def other_models(self) -> list[Role]:
        """The models of the roles and the judge."""
        return [*self.roles.values(), *filter(None, [self.judge])]

    def as_of_today(self, part: Any) -> Any:
        """Translate a part of `identity` that is stored as the first release computed it into today's value."""
        return next((today for today, former in self.aliases if former == part), part)

    def is_version_of(self, other: "Manifest") -> bool:
        """Return whether two runs are of one leaderboard row: all their options agree, or those that were set do."""
        same = (self.task, self.backbone, self.system) == (other.task, other.backbone, other.system)
        return same and (self.row == other.row or self.as_released(self.changed) == other.as_released(other.changed))

    @property
    def uses_model(self) -> bool:
        """Whether the run has a backbone."""
        return self.backbone != NO_BACKBONE

    @property
    def is_trained(self) -> bool:
        """Whether the system learns, so that each seed has a training of its own."""
        return "training" in self.fingerprints

    @property
    def recording(self) -> str:
        """A hash of this run's fingerprint and scope, by which a replay refers to it."""
        return digest(self.fingerprint, dict(self.scope))

    @property
    def recorded_models(self) -> dict[str, str]:
        """The source of the replies of each model that replays recorded ones, by the model's name."""
        models: dict[str, Manifest | Role] = {role.name: role for role in self.roles.values()} | {self.backbone: self}
        return {name: each.engine for name, each in models.items() if RECORDED in each.model}

    @property
    def is_scripted(self) -> bool:
        """Whether any of the run's models is an `sb.ScriptedModel`."""
        return SCRIPTED in (self.engine, *(role.engine for role in self.other_models))


class Cost(BaseModel):
    """The attributed cost of some model calls: what they would have cost with no reply from another item or run."""

    calls: Count = 0
    """The number of model calls."""
    prompt_tokens: Count = 0
    """The number of input tokens."""
    completion_tokens: Count = 0
    """The number of output tokens."""
    reasoning_tokens: Count = 0
    """The part of `completion_tokens` that went to reasoning."""
    cached_tokens: Count = 0
    """The part of `prompt_tokens` that the provider read from its own prompt cache."""
    estimated_calls: Count = 0
    """The number of calls whose tokens are estimates, because the server reported none."""
    local_tokens: Count = Field(default=0, exclude_if=_is_zero)
    """The tokens that the system's own local models read, such as a selector. They are no part of those above."""

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(**{name: value + getattr(other, name) for name, value in self})


class Choice(BaseModel):
    """The solver that a system picked for one item, and what each would have scored. See `Model.compare`."""

    picked: Count
    """The index of the solver that was picked."""
    scores: list[Score] = Field(min_length=1)
    """Each solver's score on the item, in the order in which the system listed them."""


class Record(BaseModel):
    """One line of `records.jsonl`: the result of one item with one seed. Its costs include reused replies."""

    item: str
    """The item's id."""
    seed: Seed
    """The seed that it was solved with."""
    status: Status
    """Whether an answer was found, and if not, why."""
    answer: Any
    """The answer that the task parsed from the system's reply, or None."""
    score: Score
    """The answer's score, from 0 to 1."""
    calls: Count
    """The number of model calls. A greedy request that the item repeats counts once, here and in the tokens."""
    depth: Count
    """The number of calls in the longest chain of calls that waited for one another."""
    prompt_tokens: Count
    """The number of input tokens, over all calls."""
    completion_tokens: Count
    """The number of output tokens, over all calls."""
    reasoning_tokens: Count = 0
    """The part of `completion_tokens` that went to reasoning."""
    cached_tokens: Count = 0
    """The part of `prompt_tokens` that the provider read from its own prompt cache."""
    estimated_calls: Count = 0
    """The number of calls whose tokens are estimates, because the server reported none."""
    local_tokens: Count = Field(default=0, exclude_if=_is_zero)
    """The tokens that the system's own local models read, such as a selector. They are no part of those above."""
    dropped_fields: list[str] = []
    """The fields that some request went without, because the server refused them, such as "temperature".

    "response_format" means that a schema was asked for in the prompt instead of being enforced.
    """
    seconds: Seconds
    """The latency: the time along the item's critical path, without waiting in the harness's queues."""
    compute_seconds: Seconds = 0
    """The part of `seconds` that was spent in `Model.compute` rather than in model calls."""
    truncated_calls: Count
    """The number of calls that hit the limit on output tokens."""
    fold: FoldNumber
    """The fold that the item was evaluated in."""
    group: str | None
    """The item's subject or subtask, if the task has them."""
    metrics: dict[str, Number]
    """The task's further metrics, by name."""
    notes: dict[str, Any]
    """The values that the system gave to `Model.note`. After a crash, "error" names the exception's class.

    With the status "limit", the note "limit" says which one was passed.
    """
    oracle: Score | None = None
    """The best score among the system's reply and its candidates, if it returned an `sb.Chosen`."""
    choice: Choice | None = None
    """The scores of the solvers that the system picked from, if it called `Model.compare`."""
    roles: dict[str, Cost] = {}
    """The part of the calls and tokens that went to each further role."""
    reason: str | None = Field(None, exclude_if=_is_none)
    """Why the answer failed, where the grader can tell, such as the error that a program raised."""
    grading: Cost | None = Field(None, exclude_if=_is_none)
    """The judge model's calls, if the task uses one. They are no part of the costs above."""


class TrainingRecord(BaseModel):
    """The contents of `trained/seed-S-fold-F.json`: the result of one call of a system's `fit`."""

    seed: Seed
    """The seed that it was trained with."""
    fold: FoldNumber
    """The fold that it was trained on."""
    cost: Cost
    """The attributed cost of the training's model calls."""
    roles: dict[str, Cost] | None = Field(None, exclude_if=_is_none)
    """The part of that cost which went to each further role, if the system has any."""
    grading: Cost | None = Field(None, exclude_if=_is_none)
    """The cost of judging its trials, if the task uses a judge model."""
    weights: list[Annotated[str, AfterValidator(_file_name)]]
    """The names of the files that `fit` left in `local/seed-S-fold-F/`, which solving needs."""
    checksum: str | None = None
    """A checksum of those files, to detect damage."""
    artifact: Any
    """The value that `fit` returned, as JSON."""
    notes: dict[str, Any] = Field({}, exclude_if=lambda notes: not notes)
    """What the task's problems have noted of the use that `fit` made of them."""


def differing(options: Mapping[str, Any], peers: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Return the options whose values differ in at least one of `peers`, the other runs of a sweep."""
    return {name: value for name, value in options.items() if any(peer.get(name) != value for peer in peers)}


def training_name(seed: int, fold: int) -> str:
    """Return the name of a training's record (without `.json`) and of its folder of weights."""
    return f"seed-{seed}-fold-{fold}"


@dataclass(frozen=True)
class Run:
    """A run folder, for reading."""

    folder: Path
    """The folder's path."""
    manifest: Manifest
    """The contents of its `run.json`."""

    @classmethod
    def open(cls, folder: Path) -> "Run":
        """Read a run folder's manifest. Raise `BadInput` if it is damaged or has a newer format."""
        path = folder / MANIFEST
        content = _read_json(path)
        if (version := checked(_Versioned, content, path).format_version) > FORMAT_VERSION:
            raise BadInput(
                f"{path} has format {version}; this version reads up to {FORMAT_VERSION}. Upgrade swarmboard."
            )
        for name in JOURNALS:
            for part in parts_of(folder / name):
                _refuse_unless_file(part)
        return cls(folder, checked(Manifest, content, path))

    def within(self, scope: Scope) -> "Run":
        """Return the same run, restricted to these seeds and items."""
        return Run(self.folder, self.manifest.model_copy(update={"scope": scope, "earlier_scopes": []}))

    def on_items(self, items: list[str]) -> "Run":
        """Return the same run, restricted to these items."""
        return self.within(Scope(seeds=self.manifest.scope.seeds, items=items))

    def is_complete(self) -> bool:
        """Return whether every seed and item of the scope has a record."""
        return sum(1 for _ in self.records()) == self.manifest.scope.seeds * len(self.manifest.scope.items)

    def as_far_as_decided(self) -> "Run | None":
        """Return the run on the items that its decisions rest on, or None unless `--until-decided` has stopped it."""
        if not (decisions := self.manifest.decisions) or self.is_complete():
            return None
        return self.on_items(self.manifest.scope.items[: max(each.items for each in decisions)])

    def views(self) -> list["Run"]:
        """Return the run once for each scope to report: the current one, and earlier ones that it has not replaced."""
        scope, earlier = self.manifest.scope, self.manifest.earlier_scopes
        if earlier and self.is_complete():
            earlier = [other for other in earlier if not scope.covers(other)]
        return [self.within(each) for each in (*earlier, scope)]

    def all_records(self) -> Iterator[Record]:
        """Yield every record in the folder, whatever its scope."""
        for name in (PACKED_RECORDS, RECORDS):
            yield from entries_of(Record, self.folder / name)

    def records(self) -> Iterator[Record]:
        """Yield the records within the scope. If an item and seed has several, only the first counts."""
        scope, path = self.manifest.scope, self.folder / RECORDS
        seen = dict.fromkeys(scope.items, 0)  # a bit per seed
        for record in self.all_records():
            if record.roles and (unlisted := record.roles.keys() - self.manifest.roles.keys()):
                raise BadInput(f"{path} is damaged: it has the role {min(unlisted)!r}, which {MANIFEST} lacks.")
            if record.item in seen and record.seed < scope.seeds and not seen[record.item] >> record.seed & 1:
                seen[record.item] |= 1 << record.seed
                yield record

    def training(self, seed: int, fold: int) -> TrainingRecord | None:
        """Read the training record of a seed and fold, or return None if there is none."""
        path = self.trained(seed, fold)
        return _read_training(path) if path.exists() else None

    def trained(self, seed: int, fold: int) -> Path:
        """Return the path of the training record of a seed and fold."""
        return self.folder / TRAINED / f"{training_name(seed, fold)}.json"

    def artifact(self, training: TrainingRecord, schema: type[Schema], systems: Collection[str]) -> Schema | None:
        """Parse a training's artifact, or return None if it has another shape.

        Args:
            training: One of this run's training records.
            schema: The shape that the caller can use.
            systems: The systems whose artifacts always have that shape. For them, another shape raises `BadInput`.
        """
        with suppress(*[] if self.manifest.system in systems else [BadInput]):
            return checked(schema, training.artifact, self.trained(training.seed, training.fold), "artifact")
        return None

    def weights(self, seed: int, fold: int) -> Path:
        """Return the folder that holds the weights of a seed and fold."""
        return self.folder / LOCAL / training_name(seed, fold)

    def trainings(self) -> list[TrainingRecord]:
        """Read the training records of the seeds within the scope, sorted by seed and fold."""
        found = map(_read_training, (self.folder / TRAINED).glob("*.json"))
        return sorted((each for each in found if each.seed < self.manifest.scope.seeds), key=attrgetter("seed", "fold"))


def find_runs(root: Path) -> list[Run]:
    """Open every run folder at or under `root`. Raise `BadInput` if there is none, or if one is damaged."""
    runs = [Run.open(path.parent) for path in sorted(root.rglob(MANIFEST))]
    if not runs:
        raise BadInput(f"There are no runs in {root}.{hint_at_path(root)} Make some with `bench run --out {root}`.")
    return reconciled(runs)


def reconciled(runs: Sequence[Run]) -> list[Run]:
    """Give the data and graders of these runs today's hashes, where a run's `aliases` say what those are.

    So a run of the first release can be compared with a later one, even if that was made under another `--out`.
    """
    todays = defaultdict(set)
    for today, former in (pair for run in runs for pair in run.manifest.aliases if isinstance(pair[1], str | int)):
        todays[former].add(today)

    def current(manifest: Manifest, part: Any) -> Any:
        own = manifest.as_of_today(part)
        return min(todays[own]) if len(todays[own]) == 1 else own

    def translated(manifest: Manifest) -> Manifest:
        fingerprints = manifest.fingerprints | {"data": current(manifest, manifest.fingerprints["data"])}
        grader = current(manifest, manifest.grader_version)
        return manifest.model_copy(update={"fingerprints": fingerprints, "grader_version": grader})

    return [Run(run.folder, translated(run.manifest)) for run in runs]


def readable_runs(folder: Path) -> Iterator[Run]:
    """Yield the runs directly in `folder`. A damaged one is skipped here, and reported by whatever needs it."""
    for path in sorted(folder.glob(f"*/{MANIFEST}")):
        with suppress(BadInput):
            yield Run.open(path.parent)


def entries_of(schema: type[Schema], path: Path) -> Iterator[Schema]:
    """Yield the lines of a JSON Lines file as instances of `schema`. Raise `BadInput` at one that does not fit."""
    for part in parts_of(path):
        for number, entry in enumerate(read_part(part), 1):
            try:
                yield schema.model_validate(entry)
            except ValidationError as errors:
                raise damaged(f"{part}, entry {number},", errors) from None


def checked(schema: type[Schema], content: Any, path: Path, *within: str) -> Schema:
    """Validate JSON from the file at `path` against `schema`. `within` are the keys that lead to it in that file."""
    try:
        return schema.model_validate(content)
    except ValidationError as errors:
        raise damaged(path, errors, *within) from None


def damaged(place: object, errors: ValidationError, *within: str) -> BadInput:
    """Make the error for a file that failed validation. It names the file, the key and the first cause."""
    error = errors.errors()[0]
    at = ".".join(map(str, (*within, *error["loc"])))
    reason = "It should be a JSON object." if error["type"] == "model_type" else cause(error)
    return BadInput(f"{place} is damaged{f' at {at!r}' if at else ''}: {reason}")


def _read_training(path: Path) -> TrainingRecord:
    training = checked(TrainingRecord, _read_json(path), path)
    if path.stem != (name := training_name(training.seed, training.fold)):
        raise BadInput(f"{path} is damaged or misnamed: it holds {name}.")
    return training


def _read_json(path: Path) -> Any:
    """Read a JSON file with pydantic's parser. Python's accepts strings and nesting that pydantic cannot write back."""
    _refuse_unless_file(path)
    try:
        return from_json(read_text(path, JSON_LIMIT_MB))
    except ValueError as error:
        raise BadInput(f"{path} is not valid JSON: {error}.") from error


def _refuse_unless_file(path: Path) -> None:
    """Refuse a pipe or a device, because reading it might never end."""
    if path.exists() and not path.is_file():
        raise BadInput(f"{path} is not a regular file.")
