"""The provider for a model on OpenAI-compatible servers, which `--base-url`, a host's name or a preset names."""

from dataclasses import replace
from fnmatch import fnmatch
from urllib.parse import urlsplit

from swarmboard.harness.config.settings import split_host
from swarmboard.harness.engines.openai.engine import ServerEngine
from swarmboard.harness.engines.openai.fields import Dialect
from swarmboard.harness.engines.openai.http import KEY_VARIABLE, Key
from swarmboard.harness.engines.openai.identity import Served, Silent, identify
from swarmboard.harness.engines.provider import CONCURRENCY, Backbone, ModelSpec, Provider
from swarmboard.harness.errors import BadInput, Incomplete, say
from swarmboard.harness.models.hosts import HOSTS, Host
from swarmboard.harness.models.presets import preset_for
from swarmboard.harness.storage.format import readable_runs
from swarmboard.harness.storage.traces import read_tapes
from swarmboard.harness.util.event_loop import to_completion


def _build(spec: ModelSpec) -> Backbone:
    about, urls, (prefix, name) = spec.about, spec.about.base_url, split_host(spec.model)
    if urls == [HOSTS["openai"].url] and (retired := preset_for(name).retired):
        say(f"Warning: {retired}")
    key = key_for(spec)
    try:
        served, down = to_completion(identify(spec.model, urls, key))
    except Silent as silence:
        if _has_had_replies(spec):  # so the address is no mistake, and a script should try again
            raise Incomplete(f"{silence} A server has answered for {spec.name} before, so it may be away.") from None
        raise
    identity = {"name": served.name, "id": served.id, "root": served.root, "tag": about.tag}
    if served.name != spec.model and prefix:  # a host's list of models changes too often to identify one
        identity |= {"host": prefix, "id": None}
    host = HOSTS[prefix] if prefix else host_at(urls[0], served)
    if host.warning:
        say(f"Warning: {host.warning}")
    for name in (name for name in host.ignores if spec.settings.request.get(name) is not None):
        say(f"Warning: the server of {spec.name} accepts --request {name} and then disregards it. See {host.source}.")
    dialect, patience = Dialect(spec.settings.request, host), spec.settings.wait_for_server
    backbone = spec.backbone(
        identity=identity,
        engine="server",
        open=lambda _: ServerEngine(urls, served, key, spec.timeout, down, dialect, patience),
        concurrency=CONCURRENCY * len(urls),
        # The context decides which prompts overflow, so a longer one starts a new run. Cached replies are still used.
        preset=replace(spec.preset, context=served.context or spec.preset.context),
    )
    return replace(backbone, on_server=True)


PROVIDER = Provider(serves=lambda spec: bool(spec.about.base_url), build=_build)
"""The client for servers with an OpenAI-compatible API."""


def host_at(url: str, served: Served | None = None) -> Host:
    """Recognise a server by its address or by its list of models. An unknown one has no habits."""
    for host in HOSTS.values():
        hosted_there = host.key_variable and fnmatch(urlsplit(url).hostname or "", urlsplit(host.url).netloc)
        if hosted_there or (served and host.owner and host.owner == served.owner):
            return host
    return Host()


def key_for(spec: ModelSpec) -> Key:
    """Read a model's key. One that is named `HOST:MODEL` gets that host's key or none, and never another's."""
    about, prefix = spec.about, split_host(spec.model)[0]
    host = HOSTS[prefix] if prefix else host_at(about.base_url[0])
    key = Key.read(about.key_variable or host.key_variable or "")
    if about.key_variable and not key.value:
        raise BadInput(f"The key_variable of {spec.model} names an environment variable that is not set.")
    key = key if key.value or prefix else Key.read(KEY_VARIABLE)
    if not key.value and host.key_variable and about.base_url == [host.url]:
        raise BadInput(f"{spec.model} needs a key. Set {host.key_variable}, or name another server with --base-url.")
    return key


def _has_had_replies(spec: ModelSpec) -> bool:
    """Return whether a run under `--out` has replies that a server gave for this model."""
    for run in (run for folder in spec.settings.out.glob("*/*/") for run in readable_runs(folder)):
        manifest = run.manifest
        models = {(manifest.backbone, manifest.engine), *((role.name, role.engine) for role in manifest.other_models)}
        if (spec.name, "server") in models and next(read_tapes(run), None):
            return True
    return False
