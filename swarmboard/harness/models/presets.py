"""The backbones that have a short name, and their default settings."""

from collections.abc import Collection
from dataclasses import dataclass

from swarmboard.harness.models.hosts import HOSTS

OPENAI = HOSTS["openai"].url
SHUT_DOWN = "OpenAI's SDK lists {} as shut down on 2026-10-23. Name a current model with --backbone openai:MODEL."


@dataclass(frozen=True)
class Preset:
    """The default settings for one model."""

    model: str
    """The model's id on Hugging Face, or its name on a server."""
    context: int | None = None
    """The size of the context window in tokens, if it is known."""
    max_tokens: int = 1024
    """The default limit on output tokens."""
    parameters: float | None = None
    """The number of parameters, so that a machine with too little memory can be refused before any download."""
    url: str | None = None
    """The API's address, for a model that only its vendor serves."""
    timeout: float = 600
    """Seconds to wait for one reply."""
    temperature: float = 0
    """The temperature to use when a system asks for greedy decoding, on which some reasoning models loop."""
    reasoning_parser: str | None = None
    """vLLM's name for the format of the model's reasoning, or None if it is not a reasoning model."""
    top_p: float | None = None
    """The publisher's `top_p` for sampling, or None if it advises none."""
    top_k: int | None = None
    """The publisher's `top_k` for sampling, or None if it advises none."""
    quantised_bytes: float | None = None
    """The size of the weights, if they are published in fewer than 16 bits. Only vLLM keeps them so."""
    retired: str | None = None
    """What to tell the user if the vendor at `url` no longer serves the model."""
    tool_parser: str | None = None
    """vLLM's name for the format of the model's tool calls, or None if it is not known to make any."""

    @property
    def always_reasons(self) -> bool:
        """Whether its chat template opens the reasoning, and it takes no system prompt, like DeepSeek-R1."""
        return self.reasoning_parser == "deepseek_r1"

    @property
    def sampling(self) -> dict[str, float]:
        """The fields that the publisher advises for every sampled request."""
        return {name: value for name, value in (("top_p", self.top_p), ("top_k", self.top_k)) if value}


FIRST_PRESETS = {
    "llama3-8b": Preset("meta-llama/Meta-Llama-3-8B-Instruct", 8192, 2048, 8.03e9),
    "llama3-70b": Preset("meta-llama/Meta-Llama-3-70B-Instruct", 8192, 2048, 70.6e9),
    "gpt-3.5-turbo": Preset("gpt-3.5-turbo", 16385, 2048, url=OPENAI, retired=SHUT_DOWN.format("gpt-3.5-turbo")),
    "gpt-4": Preset("gpt-4", 8192, 2048, url=OPENAI, retired=SHUT_DOWN.format("gpt-4")),
    "deepseek-r1-7b": Preset(
        "deepseek-ai/DeepSeek-R1-Distill-Qwen-7B",
        context=40960,
        max_tokens=32768,
        parameters=7.62e9,
        timeout=3600,
        temperature=0.6,
        reasoning_parser="deepseek_r1",
    ),
    "qwen2.5-3b": Preset("Qwen/Qwen2.5-3B-Instruct", 32768, 2048, 3.09e9, tool_parser="hermes"),
    "smollm2-135m": Preset("HuggingFaceTB/SmolLM2-135M-Instruct", 8192, 512, 135e6),
    "smollm2-360m": Preset("HuggingFaceTB/SmolLM2-360M-Instruct", 8192, 512, 362e6),
    "smollm2-1.7b": Preset("HuggingFaceTB/SmolLM2-1.7B-Instruct", 8192, 512, 1.71e9),
}
"""The presets of the first release. Their names have never meant anything else."""

# docs/models.md names the source of each one's settings.
PRESETS = FIRST_PRESETS | {
    "llama3.1-8b": Preset("meta-llama/Llama-3.1-8B-Instruct", 131072, 2048, 8.03e9, tool_parser="llama3_json"),
    "qwen3-8b": Preset(
        "Qwen/Qwen3-8B",
        context=40960,
        max_tokens=32768,
        parameters=8.19e9,
        timeout=3600,
        temperature=0.6,
        reasoning_parser="qwen3",
        top_p=0.95,
        top_k=20,
        tool_parser="hermes",
    ),
    "gpt-oss-20b": Preset(
        "openai/gpt-oss-20b",
        context=131072,
        max_tokens=32768,
        parameters=20.9e9,
        timeout=3600,
        temperature=1.0,
        reasoning_parser="openai_gptoss",
        quantised_bytes=13.8e9,
        tool_parser="openai",
    ),
    "smollm3-3b": Preset(
        "HuggingFaceTB/SmolLM3-3B",
        context=65536,
        max_tokens=32768,
        parameters=3.08e9,
        timeout=3600,
        temperature=0.6,
        reasoning_parser="qwen3",
        top_p=0.95,
        tool_parser="hermes",
    ),
    "granite3.3-2b": Preset("ibm-granite/granite-3.3-2b-instruct", 131072, 8192, 2.53e9, tool_parser="granite"),
}


def preset_for(name: str) -> Preset:
    """Return the preset with this short name or model id. Any other name gets the default settings."""
    matches = (preset for key, preset in PRESETS.items() if name.lower() in (key, preset.model.lower()))
    return next(matches, Preset(name))


def canonical_name(name: str) -> str:
    """Return a model's name as runs store it. Only the names of the first presets are changed, to lower case.

    A name such as `Qwen3-8B` was in use for folders and served models before it had a preset, and there case matters.
    """
    return name.lower() if name.lower() in FIRST_PRESETS else name


def name_on_server(name: str, listed: Collection[str]) -> str:
    """Return the name to send to a server that lists these models: the user's own, or the model id of its preset."""
    preset = preset_for(name)
    by_id = name not in listed and (preset.model in listed or preset in FIRST_PRESETS.values())
    return preset.model if by_id else name
