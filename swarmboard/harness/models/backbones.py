"""From a backbone's name to an engine: which one, whether it fits, and what identifies the model."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from swarmboard.harness.config import Settings
from swarmboard.harness.errors import BadInput, say
from swarmboard.harness.loop import to_completion
from swarmboard.harness.models import hardware, vllm
from swarmboard.harness.models.embedded import REQUEST_FIELDS, EmbeddedEngine
from swarmboard.harness.models.presets import PRESETS, Decoding, Preset, preset_for
from swarmboard.harness.models.requests import Engine
from swarmboard.harness.models.server import ServerEngine, list_models
from swarmboard.harness.models.weights import Weights, locate
from swarmboard.harness.models.workbench import Workbench

SMALL_MODEL = "smollm2-135m"
"""Fine-tuned in place of a backbone that is remote or too large to hold twice."""
CONCURRENCY = 64
"""For each server or replica."""


@dataclass(frozen=True)
class Backbone:
    name: str
    identity: dict[str, Any]
    """Never the URL, which changes with ports and replicas."""
    engine: str
    decoding: Decoding
    timeout: float
    concurrency: int
    open: Callable[[Workbench], Engine]
    tuned: dict[str, tuple[str, Weights]]
    """For each model that a system asks to fine-tune, "auto" included: the name chosen, and its weights."""
    weights: Weights | None = None

    def download(self) -> None:
        for weights in {self.weights, *(weights for _, weights in self.tuned.values())}:
            if weights:
                weights.download()


def resolve(name: str, settings: Settings, to_tune: Sequence[str]) -> Backbone:
    """Fails within seconds, and before any download, if the model cannot be had or held."""
    preset = preset_for(name)
    name = name.lower() if name.lower() in PRESETS else name
    if preset.url and not settings.base_url and not os.environ.get("OPENAI_API_KEY"):
        raise BadInput(f"{name} is served by OpenAI. Set OPENAI_API_KEY, or name another server with --base-url.")
    if urls := settings.base_url or ([preset.url] if preset.url else []):
        return _served(name, preset, urls, settings, to_tune)
    return _local(name, preset, settings, to_tune)


def weights_needed(settings: Settings, to_tune: Sequence[str]) -> list[Weights]:
    """All that `resolve` may choose, on whichever machine the run takes place."""
    local = [name for name in settings.backbone if not settings.base_url and not preset_for(name).url]
    return list(dict.fromkeys(locate(SMALL_MODEL if name == "auto" else name) for name in (*local, *to_tune)))


def _served(name: str, preset: Preset, urls: list[str], settings: Settings, to_tune: Sequence[str]) -> Backbone:
    if settings.engine != "auto" or settings.engine_arg:
        raise BadInput(f"--engine and --engine-arg are for models that we run, but {name} is on a server.")
    key = os.environ.get("OPENAI_API_KEY", "").strip() or None
    served = [_identify(name, preset, url, to_completion(list_models(url, key))) for url in urls]
    if any(other != served[0] for other in served):
        raise BadInput(f"The servers {', '.join(urls)} do not serve the same model: {served}.")
    timeout = settings.timeout or preset.timeout
    # Overflows depend on the context, so a server started with a longer one makes another run; the cache still holds.
    preset = replace(preset, context=served[0].pop("context") or preset.context)
    return Backbone(
        name=name,
        identity={**served[0], "tag": settings.model_tag},
        engine="server",
        decoding=Decoding(preset, settings.max_tokens, settings.request),
        timeout=timeout,
        concurrency=settings.concurrency or CONCURRENCY * len(urls),
        open=lambda _: ServerEngine(urls, served[0]["name"], key, timeout),
        tuned={asked: _to_tune(SMALL_MODEL if asked == "auto" else asked) for asked in to_tune},
    )


def _identify(name: str, preset: Preset, url: str, models: list[dict[str, Any]]) -> dict[str, Any]:
    """The name to send, and what the server says that it stands for."""
    listed = {model["id"]: model for model in models}
    sent = name if name in listed else preset.model
    model = listed.get(sent, {})
    if not model and len(listed) == 1:  # llama.cpp answers to any name
        [model] = models
        say(f"Warning: {url} lists only {model['id']!r}, not {sent!r}.")
    return {"name": sent, "id": model.get("id"), "root": model.get("root"), "context": model.get("max_model_len")}


def _local(name: str, preset: Preset, settings: Settings, to_tune: Sequence[str]) -> Backbone:
    machine = hardware.detect()
    can_use_vllm = machine.device == "cuda" and vllm.executable() is not None
    use_vllm = can_use_vllm and settings.engine != "embedded"
    if not use_vllm and (settings.engine == "vllm" or settings.engine_arg):
        raise BadInput("--engine vllm and --engine-arg need vLLM in use: a CUDA GPU, and the `vllm` extra installed.")
    if not use_vllm and (refused := settings.request.keys() - set(REQUEST_FIELDS)):
        raise BadInput(f"The embedded engine takes --request {', '.join(REQUEST_FIELDS)}, but not {min(refused)}.")

    def fits(parameters: float, reserved: float = 0) -> bool:
        return bool(machine.replicas(parameters, reserved)) if use_vllm else machine.holds(parameters, reserved)

    # Arguments such as a quantisation or a pipeline make our estimate wrong, so then it is vLLM that decides.
    if not settings.engine_arg and not fits(size := preset.parameters or locate(name).parameters):
        raise _too_large(name, machine.to_serve(size), machine, fits)
    weights = locate(name)
    automatic = name if fits(weights.parameters, machine.to_tune(weights.parameters)) else SMALL_MODEL
    tuned = {asked: _to_tune(automatic if asked == "auto" else asked) for asked in to_tune}
    reserved = max((machine.to_tune(other.parameters) for _, other in tuned.values()), default=0)
    if not settings.engine_arg and not fits(weights.parameters, reserved):
        need = machine.to_serve(weights.parameters) + reserved
        raise _too_large(f"{name} with its selector", need, machine, partial(fits, reserved=reserved))

    timeout, engine = settings.timeout or preset.timeout, "vllm" if use_vllm else "transformers"
    backbone = Backbone(
        name=name,
        identity={"id": weights.id, "revision": weights.revision, "dtype": machine.dtype, "engine": engine},
        engine=f"{engine} on {machine.device}",
        decoding=Decoding(preset, settings.max_tokens, settings.request),
        timeout=timeout,
        concurrency=settings.concurrency or CONCURRENCY,
        open=lambda workbench: EmbeddedEngine(weights, preset, machine, reserved, workbench),
        tuned=tuned,
        weights=weights,
    )
    if not use_vllm:
        return backbone
    arguments = vllm.words(settings.engine_arg)
    replicas = vllm.layout(machine, weights.parameters, reserved, arguments)
    return replace(
        backbone,
        identity={**backbone.identity, "arguments": arguments},
        concurrency=settings.concurrency or 2 * CONCURRENCY * len(replicas),
        open=lambda _: vllm.VllmEngine(weights, preset, machine.dtype, replicas, arguments, timeout),
    )


def _to_tune(name: str) -> tuple[str, Weights]:
    machine = hardware.detect()
    need = machine.to_tune(preset_for(name).parameters or locate(name).parameters)
    if need > hardware.USABLE * machine.memory:
        raise BadInput(
            f"Fine-tuning {name} needs about {need / hardware.GB:.0f} GB on one device; this machine has {machine}. "
            f"Choose a smaller model, as in --set selector={SMALL_MODEL}."
        )
    return name, locate(name)


def _too_large(what: str, need: float, machine: hardware.Hardware, fits: Callable[[float], bool]) -> BadInput:
    smaller = [name for name, preset in PRESETS.items() if preset.parameters and fits(preset.parameters)]
    return BadInput(
        f"{what} needs about {need / hardware.GB:.0f} GB in {machine.dtype}; this machine has {machine}, of which "
        f"{machine.usable / hardware.GB:.0f} GB can be used. "
        "Run it on a machine with enough GPU memory, or name a server that has it with --base-url URL"
        + (f", or choose a --backbone that fits here: {', '.join(smaller)}." if smaller else ".")
    )
