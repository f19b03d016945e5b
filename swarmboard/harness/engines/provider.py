"""What an engine supplies to the harness: a `Provider`, which turns a `ModelSpec` into a `Backbone`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from swarmboard.harness.config.settings import ModelSettings, Settings
from swarmboard.harness.engines.weights import Weights
from swarmboard.harness.models.decoding import Decoding
from swarmboard.harness.models.presets import Preset, preset_for
from swarmboard.harness.models.recorded import Pool
from swarmboard.harness.models.requests import Engine
from swarmboard.harness.models.scripted import ScriptedModel
from swarmboard.harness.models.workbench import Workbench

CONCURRENCY = 64
"""The default limit on requests in flight to one server or engine."""

TunedModels = dict[str, tuple[str, Weights]]
"""Maps each model that a system asks to fine-tune, which may be "auto", to the name chosen for it and its weights."""


@dataclass(frozen=True)
class Backbone:
    """A model that is ready to be run: what identifies it, how requests for it are made, and how to start it."""

    name: str
    """The name that the user gave."""
    identity: dict[str, Any]
    """JSON data that decides which runs and cached replies are reused. It holds no URL, since ports change."""
    engine: str
    """A description of the engine for `run.json` and the leaderboards, such as "vllm on cuda"."""
    decoding: Decoding
    """The settings that turn a system's call into a request."""
    timeout: float
    """Seconds to wait for one reply."""
    concurrency: int
    """The most requests that may be in flight at once."""
    open: Callable[[Workbench], Engine] | None
    """A function that creates the engine, or None if there is none: for recorded replies, or for no model at all."""
    tuned: TunedModels = field(default_factory=dict)
    """The models that the systems fine-tune while this one runs."""
    weights: Weights | None = None
    """The weights of a local model."""
    aliases: Sequence[dict[str, Any]] = ()
    """Other identities under which the reply cache may know this model."""
    on_server: bool = False
    """Whether its requests go to a server, which applies the chat template and whose replies are timed here."""
    pool: Callable[[str], Pool] | None = None
    """For a model whose replies are recorded, a function that gives those to the task with a given name."""

    def download(self) -> None:
        """Download the weights of this model and of those to fine-tune, unless they are on disk."""
        for weights in {self.weights, *(weights for _, weights in self.tuned.values())}:
            if weights:
                weights.download()


@dataclass(frozen=True)
class ModelSpec:
    """One model that a command asks for, with all that a provider needs to know about it."""

    name: str | ScriptedModel
    """The value of `--backbone` or `--model`, which may be the name of a suite's `[models.NAME]` table."""
    settings: Settings
    """The settings of the whole command."""
    to_tune: Sequence[str] = ()
    """The names of the models that the systems fine-tune while this one runs."""
    reserved: float = 0
    """Bytes that other local models take on the first device."""
    secondary: bool = False
    """Whether this is a local model after the first, which must take only the memory that it needs."""
    tuned_before: str | None = None
    """The model that "auto" stood for in the runs that this command continues, if there are any."""

    @property
    def about(self) -> ModelSettings:
        """The model's own settings, such as `base_url` and `tag`, from its table or else from the flags."""
        return self.settings.about(self.name)

    @property
    def model(self) -> str:
        """The preset, Hugging Face id, folder or served name that `name` stands for."""
        return self.about.model

    @property
    def preset(self) -> Preset:
        """The model's preset, or plain defaults if it has none."""
        return preset_for(self.model)

    @property
    def timeout(self) -> float:
        """Seconds to wait for one reply."""
        return self.settings.timeout or self.preset.timeout

    def backbone(
        self,
        *,
        identity: dict[str, Any],
        engine: str,
        open: Callable[[Workbench], Engine],
        concurrency: int = CONCURRENCY,
        preset: Preset | None = None,
    ) -> Backbone:
        """Make this model's `Backbone`, with the user's flags applied.

        Args:
            identity: JSON data that changes whenever the model could answer differently.
            engine: A short description of the engine, for `run.json` and the leaderboards.
            open: A function that creates the engine. It gets the thread that all torch work must run on.
            concurrency: The limit on requests in flight, unless `--concurrency` gives one.
            preset: The context length and output limit, if the engine knows them better than the model's preset.
        """
        settings = self.settings
        return Backbone(
            name=str(self.name),
            identity=identity,
            engine=engine,
            decoding=Decoding(
                preset or self.preset, settings.max_tokens, settings.request, settings.max_reasoning_tokens
            ),
            timeout=self.timeout,
            concurrency=settings.concurrency or concurrency,
            open=open,
        )


@dataclass(frozen=True)
class Provider:
    """An engine's entry in the registry. `built_in.ENGINES` and the entry points `swarmboard.engines` name these."""

    serves: Callable[[ModelSpec], bool]
    """A function that says whether the engine can serve this model with these settings."""
    build: Callable[[ModelSpec], Backbone]
    """A function that describes the model without loading it, or raises `BadInput` if it cannot be run."""
    local: bool = False
    """Whether the engine loads weights on this machine. Under `--ray`, such a provider is called on the nodes."""
