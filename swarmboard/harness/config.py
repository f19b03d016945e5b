"""What a command is asked to do: flags and TOML suites, checked as one typed object."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, JsonValue, ValidationError

from swarmboard.harness.errors import BadInput, unknown
from swarmboard.harness.files import read_text

PACKAGE = Path(__file__).parents[1]
SUITES = PACKAGE / "suites" if (PACKAGE / "suites").is_dir() else PACKAGE.parent / "suites"
SUITE_LIMIT_MB = 1
OUR_FIELDS = {"model", "messages", "n", "seed", "stop", "stream", "max_tokens", "max_completion_tokens"}


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _names(value: Any) -> list[Any]:
    """One name or several, as a list or between commas."""
    names: list[Any] = []
    for entry in _listed(value):
        names += filter(None, map(str.strip, str(entry).split(","))) if isinstance(entry, str | Path) else [entry]
    if not names:  # as from an unset shell variable, which must not mean "all"
        raise ValueError("it names nothing")
    return [name for index, name in enumerate(names) if name not in names[:index]]


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("it should look like http://localhost:8000/v1")
    return url.rstrip("/")


def _flat(table: Any) -> Any:
    """`{"dynaswarm": {"k": 2}}` as `{"dynaswarm.k": 2}`."""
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
    if taken := OUR_FIELDS & fields.keys():
        hint = "; use --max-tokens" if min(taken).startswith("max") else ""
        raise ValueError(f"the harness sets {min(taken)} itself{hint}")
    for name, most in (("temperature", 100), ("top_p", 1)):
        if not isinstance(value := fields.get(name, 0), int | float) or not 0 <= value <= most:
            raise ValueError(f"{name} must be a number from 0 to {most}")
    if not isinstance(fields.get("top_k", 0), int):
        raise ValueError("top_k must be a whole number")
    return fields


Names = BeforeValidator(_names)
Count = Annotated[int, Field(gt=0)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, protected_namespaces=())

    system: Annotated[list[Any], Names] = []
    """Names, or from Python also `System` objects."""
    task: Annotated[list[Any], Names] = []
    """Names, or from Python also `Task` classes. All tasks if empty."""
    backbone: Annotated[list[str], Names] = []
    base_url: Annotated[list[Annotated[str, AfterValidator(_url)]], Names] = []
    model_tag: str | None = None
    engine: Annotated[Literal["auto", "vllm", "embedded"], BeforeValidator(_lower)] = "auto"
    engine_arg: Annotated[list[str], BeforeValidator(_listed)] = []
    seeds: Annotated[Count, Field(le=1000)] = 5
    limit: Count | None = None
    split: Annotated[Literal["test", "dev", "full"], BeforeValidator(_lower)] = "test"
    concurrency: Count | None = None
    set: Annotated[dict[str, Any], BeforeValidator(_flat)] = {}
    max_tokens: Count | None = None
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    request: Annotated[dict[str, JsonValue], AfterValidator(_request)] = {}
    no_cache: bool = False
    out: Annotated[Path, AfterValidator(Path.expanduser)] = Path("results")


def configure(suite: str | Path | None, flags: Mapping[str, Any]) -> Settings:
    """The suite's settings under the flags. A flag that is None was not given."""
    given = _check({name: value for name, value in flags.items() if value is not None}, None)
    if suite is None:
        return given
    base = read_suite(suite)
    merged = base.model_copy(update={name: getattr(given, name) for name in given.model_fields_set})
    # A flag may narrow the suite, whose options for what is left out then no longer apply.
    left_out = _lower_names(base.system + base.task) - _lower_names(merged.system + merged.task)
    options = {name: value for name, value in base.set.items() if name.rpartition(".")[0] not in left_out}
    # A bare name in a flag overrides the suite's qualified ones too.
    options = {name: value for name, value in options.items() if name.rpartition(".")[2] not in given.set}
    return merged.model_copy(update={"set": options | given.set, "request": base.request | given.request})


def read_suite(suite: str | Path) -> Settings:
    """A file, or a bundled suite as `NAME` or `suites/NAME.toml`, which works outside a checkout too."""
    path = Path(suite)
    if not path.is_file() and path.parent in (Path(), Path("suites")):
        if path.stem not in bundled_suites():
            raise BadInput(f"There is no file {path}. {unknown('suite', path.stem, bundled_suites())}")
        path = SUITES / f"{path.stem}.toml"
    try:
        table = tomllib.loads(read_text(path, SUITE_LIMIT_MB))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path} is not valid TOML: {error}.") from error
    values = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(values) < len(table):
        raise BadInput(f"{path} gives one setting twice, in different spellings.")
    return _check(values, path)


def bundled_suites() -> list[str]:
    return sorted(path.stem for path in SUITES.glob("*.toml"))


def assignments(flag: str, texts: Iterable[str], *, as_json: bool = False) -> dict[str, Any]:
    """Repeated `NAME=VALUE` flags. A value that is not JSON is a string, so that `effort=low` needs no quotes."""
    values: dict[str, Any] = {}
    for text in texts:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise BadInput(f"{flag} {text}: write it as NAME=VALUE.")
        try:
            values[name] = json.loads(value) if as_json else value
        except ValueError as error:
            if value.startswith(("{", "[", '"')):
                raise BadInput(f"{flag} {name}: the value is not valid JSON ({error}).") from error
            values[name] = value
    return values


def _check(values: Mapping[str, Any], path: Path | None) -> Settings:
    try:
        return Settings(**values)
    except ValidationError as errors:
        error = errors.errors()[0]
        name = str(error["loc"][0])
        if error["type"] == "extra_forbidden":
            raise BadInput(f"{path or 'Arguments'}: {unknown('setting', name, Settings.model_fields)}") from None
        place = f"{path}: {name} =" if path else f"--{name.replace('_', '-')}"
        raise BadInput(f"{place} {error['input']!r}: {error['msg'].removeprefix('Value error, ')}.") from None


def _lower_names(entries: list[Any]) -> set[str]:
    return {entry.lower() if isinstance(entry, str) else entry.name for entry in entries}
