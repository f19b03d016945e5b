"""`Settings`, the validated form of a command's flags, the keywords of `sb.run` and the keys of a suite."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    field_validator,
)

from swarmboard.built_in import ENGINES
from swarmboard.harness.config.board import Layout, Planned, Wanted
from swarmboard.harness.errors import BadInput, cause, quoted, unknown
from swarmboard.harness.models.hosts import HOSTS, PREFIXES
from swarmboard.harness.models.presets import canonical_name, preset_for
from swarmboard.harness.models.scripted import ScriptedModel
from swarmboard.harness.storage.format import LARGEST, MOST_SEEDS, RECORDED, Price
from swarmboard.harness.storage.money import EVERY_MODEL
from swarmboard.harness.util.entry_points import installed
from swarmboard.harness.util.names import alike, as_list, as_names, as_path, spelt_alike

OUR_FIELDS = {"model", "messages", "n", "seed", "stop", "stream", "max_tokens", "max_completion_tokens"}
"""The fields of a request that the harness fills in, and that `--request` may therefore only drop, with null."""
REQUIRED = {"model", "messages"}
"""The fields that no request can go without."""
SAMPLING = {"temperature", "top_p", "top_k"}
"""The sampling parameters that `--request` may set and whose values are checked here."""


def _names(value: Any) -> list[Any]:
    """Accept one name or several, but not none."""
    if not (names := as_names(value)):  # an unset shell variable must not be taken to mean "all"
        raise ValueError("it names nothing")
    return names


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _no_flag(value: Any) -> Any:
    """Refuse `true` and `false` where a number is expected. Pydantic would read them as 1 and 0."""
    if isinstance(value, bool):
        raise ValueError("it should be a number")
    return value


def _fraction(value: Any) -> Any:
    """Accept a percentage, such as `2%`, for a fraction."""
    percentage = re.fullmatch(r"\s*(\d*\.?\d+)\s*%\s*", value) if isinstance(value, str) else None
    return float(percentage[1]) / 100 if percentage else value


def _url(url: str) -> str:
    """Check that a server's address is an HTTP URL, and drop any slash at its end."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:  # `port` raises if invalid
        raise ValueError("it should look like http://localhost:8000/v1")
    return url.rstrip("/")


def _flat(table: Any) -> Any:
    """Flatten nested options, so that `{"SYSTEM": {"OPTION": 2}}` becomes `{"system.option": 2}`."""
    if not isinstance(table, Mapping):
        return table
    flat = {}
    for key, value in table.items():
        inner = {f".{name}": entry for name, entry in value.items()} if isinstance(value, Mapping) else {"": value}
        for suffix, entry in inner.items():
            owner, dot, name = f"{key}{suffix}".strip().lower().rpartition(".")
            flat[owner + dot + name.replace("-", "_")] = entry
    return flat


def _request(fields: dict[str, Any]) -> dict[str, Any]:
    """Check the extra fields that `--request` adds to every request."""
    # Only the fields that we know are respelt. Any other goes to the server exactly as it was typed.
    fields = {alike(name) if alike(name) in {*OUR_FIELDS, *SAMPLING} else name: each for name, each in fields.items()}
    json.dumps(fields, allow_nan=False)
    if taken := {name for name in OUR_FIELDS & fields.keys() if fields[name] is not None or name in REQUIRED}:
        hint = "; use --max-tokens" if min(taken).startswith("max") else ""
        raise ValueError(f"the harness sets {min(taken)} itself{hint}")
    given = {name: value for name, value in fields.items() if value is not None}
    for name, most in (("temperature", 100), ("top_p", 1)):
        if type(value := given.get(name, 0)) not in (int, float) or not 0 <= value <= most:
            raise ValueError(f"{name} must be a number from 0 to {most}")
    if type(given.get("top_k", 0)) is not int:
        raise ValueError("top_k must be a whole number")
    if not isinstance(given.get("chat_template_kwargs", {}), dict):
        raise ValueError("chat_template_kwargs must be a JSON object in quotes, such as '{\"enable_thinking\": false}'")
    return fields


def _engine(name: str) -> str:
    """Check that an engine is built in or installed as a plug-in."""
    if name != "auto" and name not in ENGINES and name not in (added := installed("engine")):
        raise ValueError(str(unknown("engine", name, {"auto", *ENGINES, *added})).removesuffix("."))
    return name


def split_host(name: str) -> tuple[str | None, str]:
    """Split a model's name of the form `HOST:MODEL`. Any other name, such as `llama3:8b`, has no host."""
    prefix, colon, rest = name.partition(":")
    return (prefix.strip().lower(), rest.strip()) if colon and prefix.strip().lower() in PREFIXES else (None, name)


def _model_name(name: Any) -> Any:
    """Accept a model's name or a `ScriptedModel`. The name of a preset may be in any case."""
    if not name or not isinstance(name, str | ScriptedModel):
        raise ValueError("it should be a model's name")
    if isinstance(name, str) and not split_host(name)[1]:
        raise ValueError("a model's name should follow the colon")
    return canonical_name(name) if isinstance(name, str) else name


def _once(tables: dict[str, Any]) -> dict[str, Any]:
    """Refuse two `[models.NAME]` tables whose names differ only in case."""
    if len(set(map(str.lower, tables))) < len(tables):
        raise ValueError("it has two tables for one model, in different spellings")
    return tables


def _check_text(value: Any) -> None:
    """Refuse strings, at any depth, that could not be saved as UTF-8 or passed to another process."""
    if isinstance(value, str) and re.search("[\0\ud800-\udfff]", value):
        raise ValueError("it holds a NUL character, or bytes that are not UTF-8")
    for part in value.items() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ():
        _check_text(part)


def _prices(value: Any) -> Any:
    """Accept one model's prices, as a list or as `IN,OUT`. A single number is used for both."""
    prices = value.split(",") if isinstance(value, str) else as_list(value)
    if not 0 < len(prices) <= 4:
        raise ValueError("it should be IN,OUT, with optionally the prices of cached and of reasoning tokens after them")
    return prices * 2 if len(prices) == 1 else prices


def _price_list(value: Any) -> Any:
    """Accept prices by model, as a table or as texts `NAME=IN,OUT`. Those without a name are for every other model."""
    entries = as_list(value)
    if isinstance(value, Mapping):
        pairs = list(value.items())
    elif entries and all(isinstance(each, str) and re.search("[=,]", each) for each in entries):
        pairs = [each.rpartition("=")[::2] for each in entries]
    else:
        pairs = [(EVERY_MODEL, ",".join(entries) if {*map(type, entries)} == {str} else value)]
    return {str(name).strip().lower(): prices for name, prices in pairs}


def _shard(value: Any) -> tuple[int, int]:
    """Accept `I/N`, or the same as a pair."""
    text = "/".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)) or int(match[1]) >= int(match[2]):
        raise ValueError("it should be I/N, where I counts from 0, as in 0/4 to 3/4")
    return int(match[1]), int(match[2])


Names = BeforeValidator(_names)
Count = Annotated[int, Field(gt=0, le=LARGEST), BeforeValidator(_no_flag)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Prices = Annotated[Price, BeforeValidator(_prices)]
Urls = Annotated[list[Annotated[str, AfterValidator(_url)]], Names]
ModelName = Annotated[Any, AfterValidator(_model_name)]


class ModelSettings(BaseModel):
    """The settings of one model, from a `[models.NAME]` table of a suite."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str = ""
    """The preset, Hugging Face id, folder of weights or name on the server. The default is the table's NAME."""
    base_url: Urls = []
    """The URLs of the OpenAI-compatible servers that serve this model."""
    key_variable: Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")] | None = None
    """The name of the environment variable that holds the API key for these servers."""
    tag: str | None = None
    """A label for the served weights. Replies that were cached under another label are not reused."""
    price: Prices | None = None
    """Dollars for a million tokens of input and of output, and optionally for cached input and for reasoning."""
    throughput: Positive | None = None
    """The tokens that the model processes per second, input and output together."""

    @property
    def is_recorded(self) -> bool:
        """Whether the model is a pool of recorded replies."""
        return self.model.lower().startswith(f"{RECORDED}:")


class Settings(BaseModel):
    """Everything that a command is asked to do. Each field is a flag, a keyword of `sb.run` and a key of a suite."""

    model_config = ConfigDict(extra="forbid", frozen=True, protected_namespaces=())

    include: Annotated[list[str], Names] = []
    """Other suites to run one after another. These settings override theirs."""
    system: Annotated[list[Any], Names] = []
    """The methods to run, as names or `.py` files. From Python they may also be `System` objects."""
    also: Annotated[list[Any], Names] = []
    """Further methods, to run beside those of a suite. `system` would replace those."""
    task: Annotated[list[Any], Names] = []
    """The benchmarks, as names, files or `Task` classes. The default is every built-in task of a system's track."""
    backbone: Annotated[list[ModelName], Names] = []
    """The language models to run each system on: presets, HOST:MODEL, Hugging Face ids, folders or served names."""
    model: Annotated[dict[str, ModelName], BeforeValidator(spelt_alike)] = {}
    """Other models for a system's roles, such as "judge", by role. The backbone plays every role not named here."""
    models: Annotated[dict[str, Annotated[ModelSettings, BeforeValidator(spelt_alike)]], AfterValidator(_once)] = {}
    """The settings of individual models, by name. For that model they take the place of the general settings."""
    base_url: Urls = []
    """The URLs of OpenAI-compatible servers that share the load. The default is the model's host, or this machine."""
    model_tag: str | None = None
    """A label for the served weights. Replies that were cached under another label are not reused."""
    engine: Annotated[str, BeforeValidator(_lower), AfterValidator(_engine)] = "auto"
    """The engine that runs a local model. "auto" chooses one that suits the machine."""
    engine_arg: Annotated[list[str], BeforeValidator(as_list)] = []
    """Extra command-line arguments for the engine, such as those of `vllm serve`."""
    dtype: Annotated[Literal["auto", "float32", "bfloat16", "float16"], BeforeValidator(_lower)] = "auto"
    """The precision of a local model's weights."""
    seeds: Annotated[int, Field(gt=0, le=MOST_SEEDS), BeforeValidator(_no_flag)] = 5
    """The number of seeds to repeat each run with."""
    limit: Count | None = None
    """The number of items to use from each task, as a stratified subset that is the same for every system."""
    split: Annotated[Literal["test", "dev", "full"], BeforeValidator(_lower)] = "test"
    """The items to score: the "test" split, the "dev" split, or the "full" official test set."""
    concurrency: Count | None = None
    """The maximum number of requests in flight. The default depends on the engine."""
    set: Annotated[dict[str, Any], BeforeValidator(_flat)] = {}
    """Options of the systems and tasks, as `OPTION` or `OWNER.OPTION`. A list of values makes one run for each."""
    max_tokens: Count | None = None
    """The limit on the tokens of every reply, with any reasoning. It overrides all other limits."""
    max_reasoning_tokens: Count | None = None
    """The tokens that a model which reasons may use for that, on top of the limit on its answer."""
    timeout: Positive | None = None
    """The seconds that a server may take to answer one request. The default depends on the model."""
    wait_for_server: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 1800
    """The seconds to keep trying a server that has stopped answering during the run."""
    request: Annotated[dict[str, JsonValue], AfterValidator(_request)] = {}
    """Extra fields to add to every request, such as `top_p`."""
    no_cache: bool = False
    """Whether to neither read nor write the cache of replies that all runs on a machine share."""
    require_sandbox: bool = False
    """Whether to refuse to run model-written code unless the sandbox can enforce all of its limits."""
    ray: Annotated[str, BeforeValidator(_lower), Field(min_length=1)] | None = None
    """The Ray cluster for local models, generated code and training: "HOST:PORT", "auto" or "local"."""
    out: Annotated[Path, AfterValidator(as_path)] = Path("results")
    """The folder to save runs in."""
    item: Annotated[str, BeforeValidator(str)] | None = None
    """The id of one item to solve, for debugging. Its model calls are printed, and no run is saved."""
    seed: Annotated[int, Field(ge=0, lt=MOST_SEEDS)] | None = None
    """The seed to use with `item`. The default is 0."""
    dry_run: bool = False
    """Whether to only estimate the cost of the runs, without sending any request."""
    equal_cost: bool = False
    """Whether to also run a control that costs as much as each system did."""
    until_decided: bool = False
    """Whether to stop adding items once each run is told apart from the first, or is shown to be within `margin`."""
    margin: Annotated[float, Field(ge=0, lt=1), BeforeValidator(_fraction), BeforeValidator(_no_flag)] | None = None
    """The largest difference in score that does not matter to `until_decided`. The default is 0.01."""
    baseline: Annotated[Path, AfterValidator(as_path)] | None = None
    """A folder of finished runs. With it, `until_decided` asks whether each run's score has dropped below its own."""
    board: Annotated[Layout, BeforeValidator(spelt_alike)] = Layout()
    """The rows and columns of the suite's leaderboard. Running a suite ignores it."""
    on_error: Annotated[Literal["stop", "zero"], BeforeValidator(_lower)] = "stop"
    """What happens when a system raises an exception: "stop" ends the command, and "zero" scores that item 0."""
    max_total_tokens: Count | None = None
    """The token budget of the whole command. Once it is spent, the command stops and can be resumed."""
    max_item_calls: Count | None = None
    """The most model calls that a system may make for one item. An item that goes past a limit scores 0."""
    max_item_tokens: Count | None = None
    """The most input and output tokens that a system may use for one item."""
    max_item_seconds: Positive | None = None
    """The most seconds that a system may take for one item."""
    price: Annotated[dict[str, Prices], BeforeValidator(_price_list)] = {}
    """The prices of models by their names in lower case, and under "" those of any other. See `ModelSettings.price`."""
    shard: Annotated[tuple[int, int], BeforeValidator(_shard)] | None = None
    """The number of this job, from 0, and the number of jobs among which the runs are divided."""
    throughput: Positive | None = None
    """The tokens processed per second, input and output together, for estimating the hours."""
    _optional: frozenset[str] = frozenset()
    _suite: Path | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _is_text(cls, value: Any) -> Any:
        _check_text(value)
        return value

    @property
    def origin(self) -> str:
        """The prefix for error messages that says which suite these settings came from. It is empty if none did."""
        return f"With {self._suite}" if self._suite else ""

    @property
    def optional(self) -> frozenset[str]:
        """The keys of `set` and `model` that may go unused without an error.

        They come from a suite whose systems or tasks were replaced by a flag, so they may belong to one left out.
        """
        return self._optional

    @property
    def item_limits(self) -> dict[Any, float]:
        """The limits on one item that were given, by name."""
        return self.model_dump(include={"max_item_calls", "max_item_tokens", "max_item_seconds"}, exclude_none=True)

    @property
    def prices(self) -> dict[str, Price]:
        """All prices that are given, including those in `models`, in the form of `price`."""
        return {name.lower(): table.price for name, table in self.models.items() if table.price} | self.price

    def with_optional(self, keys: Iterable[str]) -> "Settings":
        """Return a copy of these settings in which `keys` are the `optional` keys."""
        copy = self.model_copy()
        copy._optional = frozenset(keys)
        return copy

    def about(self, name: object) -> ModelSettings:
        """Return the settings of one model: its `[models.NAME]` table, with gaps filled from the flags and its preset.

        If the result has no `base_url`, the model runs locally.
        """
        own = self._table(name)
        model = _model_name(own.model or str(name))
        host, shared = split_host(model)[0], self.base_url
        vendor = HOSTS[host].url if host else preset_for(model).url
        if host and any(map(self._needs_address, (*self.backbone, *self.model.values()))):
            shared = []  # --base-url is another model's server, which must not see this host's key
        filled = {
            "model": model,
            "base_url": own.base_url or shared or ([vendor] if vendor else []),
            # Two servers may use one name for different models, so the table's name keeps their caches apart.
            "tag": own.tag or self.model_tag or (str(name).lower() if own.base_url else None),
            "price": self.price.get(str(name).lower()) or own.price or self.price.get(EVERY_MODEL),
            "throughput": own.throughput or self.throughput,
        }
        return own.model_copy(update=filled)

    def _table(self, name: object) -> ModelSettings:
        tables = {key.lower(): table for key, table in self.models.items()}
        return tables.get(str(name).lower(), ModelSettings())

    def _needs_address(self, name: object) -> bool:
        """Return whether only `--base-url` can say which server has this model."""
        own = self._table(name)
        return isinstance(name, str) and not own.base_url and not split_host(own.model or name)[0]


def assignments(flag: str, texts: Iterable[str], *, as_json: bool = False) -> dict[str, Any]:
    """Parse the values of a repeated `NAME=VALUE` flag into a dictionary.

    Args:
        flag: The flag's name, for error messages.
        texts: The `NAME=VALUE` strings.
        as_json: If true, parse each value as JSON. A plain word stays a string, so `effort=low` needs no quotes.
    """
    values: dict[str, Any] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise BadInput(f"{flag} {text}: write it as NAME=VALUE.")
        try:
            values[name] = json.loads(value) if as_json else value
        except (ValueError, RecursionError) as error:
            if value.startswith(("{", "[", '"')):
                raise BadInput(f"{flag} {name}: the value is not valid JSON ({error}).") from error
            values[name] = value
    return values


def check(values: Mapping[str, Any], path: Path | None) -> Settings:
    """Validate settings, or raise `BadInput`. `path` is the suite that they came from, or None for flags."""
    try:
        settings = Settings.model_validate(values)
    except ValidationError as errors:
        # A misspelt key also makes the right key missing. Report the misspelling, which is the cause.
        raise _refusal(min(errors.errors(), key=lambda error: error["type"] == "missing"), path) from None
    settings._suite = path
    return settings


def _refusal(error: Mapping[str, Any], path: Path | None) -> BadInput:
    """Turn one of pydantic's validation errors into a message that names the flag, or the suite and its key."""
    keys = [part for part in error["loc"][:4] if isinstance(part, str) and part]
    row = f", row {error['loc'][2] + 1}" if error["loc"][:2] == ("board", "rows") and error["loc"][2:] else ""
    if error["type"] == "extra_forbidden":
        table = ".".join(keys[:-1])
        within: dict[str, type[BaseModel]] = {"": Settings, "board": Layout, "board.rows": Wanted}
        within["board.contrasts"] = Planned
        message = str(unknown("setting", keys[-1], within.get(table, ModelSettings).model_fields))
        if table not in within and isinstance(error["input"], dict):
            message = 'A name with a dot needs quotes, as in [models."qwen2.5-3b"].'
        elif table and keys[-1] in Settings.model_fields:
            message += " A suite's own settings stand above its first table."
        return BadInput(f"{path or 'Arguments'}{f', [{table}]' if table else ''}{row}: {message}")
    name = ".".join(keys[:3])
    # Do not print a value that may hold an API key, pasted in by mistake for the name of its variable.
    hidden = name.endswith("key_variable") or name == "models" or error["type"] == "missing"
    value = "" if hidden else f"{' =' if path else ''} {quoted(error['input'])}"
    place = f"{path}: {name}{row}" if path else f"--{name.replace('_', '-')}".replace("--price.", "--price ")
    return BadInput(f"{place}{value}: {cause(error)}")


def sweeps(texts: Iterable[str]) -> dict[str, list[Any]]:
    """Parse `--set` flags into the list of values to try for each option.

    Commas separate the values, except inside a JSON string, array or object, such as `"a, b"` or `[1, 2]`.
    """
    values: dict[str, list[Any]] = {}
    for name, text in assignments("--set", texts).items():
        values[name] = [part.strip() for part in text.split(",")]
        with suppress(ValueError, RecursionError):
            values[name] = json.loads(f"[{text}]") if text.startswith(("{", "[", '"')) else values[name]
    return values
