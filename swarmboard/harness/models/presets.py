"""The named backbones, and how a system's call becomes a request for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from swarmboard.harness.models.requests import Completion, Message, Request, cut_at_stop, split_reasoning

OPENAI = "https://api.openai.com/v1"


@dataclass(frozen=True)
class Preset:
    model: str
    context: int | None = None
    max_tokens: int = 1024
    parameters: float | None = None
    """Known here so that a machine too small is told so without the network."""
    url: str | None = None
    """Set for a model that only its vendor serves."""
    timeout: float = 600
    temperature: float = 0
    """Stands in for greedy decoding, on which some reasoning models loop."""
    reasoning_parser: str | None = None
    """Set for a reasoning model: vLLM's name for its format."""


PRESETS = {
    "llama3-8b": Preset("meta-llama/Meta-Llama-3-8B-Instruct", 8192, 2048, 8.03e9),
    "llama3-70b": Preset("meta-llama/Meta-Llama-3-70B-Instruct", 8192, 2048, 70.6e9),
    "gpt-3.5-turbo": Preset("gpt-3.5-turbo", 16385, 2048, url=OPENAI),
    "gpt-4": Preset("gpt-4", 8192, 2048, url=OPENAI),
    "deepseek-r1-7b": Preset(
        "deepseek-ai/DeepSeek-R1-Distill-Qwen-7B",
        context=40960,
        max_tokens=32768,
        parameters=7.62e9,
        timeout=3600,
        temperature=0.6,
        reasoning_parser="deepseek_r1",
    ),
    "qwen2.5-3b": Preset("Qwen/Qwen2.5-3B-Instruct", 32768, 2048, 3.09e9),
    "smollm2-135m": Preset("HuggingFaceTB/SmolLM2-135M-Instruct", 8192, 512, 135e6),
    "smollm2-360m": Preset("HuggingFaceTB/SmolLM2-360M-Instruct", 8192, 512, 362e6),
    "smollm2-1.7b": Preset("HuggingFaceTB/SmolLM2-1.7B-Instruct", 8192, 512, 1.71e9),
}


def preset_for(name: str) -> Preset:
    """The preset with this name or model id, else plain defaults for a model of that name."""
    matches = (preset for key, preset in PRESETS.items() if name.lower() in (key, preset.model.lower()))
    return next(matches, Preset(name))


@dataclass(frozen=True)
class Decoding:
    """The user's settings override the system's, which override the preset's."""

    preset: Preset
    max_tokens: int | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)

    def request(
        self,
        messages: Sequence[Message],
        temperature: float,
        max_tokens: int | None,
        stop: tuple[str, ...],
        schema: Mapping[str, Any] | None = None,
    ) -> Request:
        if self.preset.reasoning_parser:
            # A stop string would cut the reasoning short, so `clean` applies it afterwards.
            messages, stop = _without_system_turn(messages), ()
        extra = dict(self.fields)
        if schema is not None:
            extra.setdefault(
                "response_format", {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
            )
        return Request(
            messages=tuple(messages),
            temperature=float(extra.pop("temperature", temperature or self.preset.temperature)),
            max_tokens=self.max_tokens or max_tokens or self.preset.max_tokens,
            stop=stop,
            extra=extra,
        )

    def clean(self, completion: Completion, stop: tuple[str, ...]) -> Completion:
        """Move reasoning out of the text, and end the text at a stop string."""
        cut_off = completion.finish == "length" and not completion.reasoning
        reasoning, text = split_reasoning(completion.text, opened=cut_off and bool(self.preset.reasoning_parser))
        return replace(completion, text=cut_at_stop(text, stop), reasoning=completion.reasoning or reasoning)

    def describe(self) -> dict[str, Any]:
        """Everything here that can alter an answer."""
        return {
            "max_tokens": self.max_tokens or self.preset.max_tokens,
            "max_tokens_forced": self.max_tokens is not None,
            "context": self.preset.context,
            "temperature_for_greedy": self.preset.temperature,
            "reasoning": bool(self.preset.reasoning_parser),
            "fields": dict(self.fields),
        }

    @classmethod
    def described(cls, about: Mapping[str, Any]) -> "Decoding":
        """One that makes the same requests as the one that `describe` was called on."""
        preset = Preset("", about["context"], about["max_tokens"], temperature=about["temperature_for_greedy"])
        forced = about["max_tokens"] if about["max_tokens_forced"] else None
        return cls(
            replace(preset, reasoning_parser="recorded" if about["reasoning"] else None), forced, about["fields"]
        )


def _without_system_turn(messages: Sequence[Message]) -> Sequence[Message]:
    match messages:
        case [{"role": "system", "content": system}, {"role": "user", "content": user}, *rest]:
            return [{"role": "user", "content": f"{system}\n\n{user}"}, *rest]
    return messages
