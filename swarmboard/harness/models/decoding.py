"""The settings that turn a system's call into a request, and an engine's completion into the system's reply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from swarmboard.harness.models.presets import Preset
from swarmboard.harness.models.reasoning import split_reasoning
from swarmboard.harness.models.requests import Completion, Message, Request, cut_at_stop

WITH_REASONING = 32768
"""The default limit on the reasoning and the answer together, as DeepSeek and Qwen advise for their models."""


@dataclass(frozen=True)
class Decoding:
    """The settings that turn a system's call into a request for one model.

    The user's settings override the system's arguments, which override the preset.
    """

    preset: Preset
    """The model's defaults."""
    max_tokens: int | None = None
    """The value of `--max-tokens`, if it was given."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """The fields that `--request` adds to every request."""
    max_reasoning_tokens: int | None = None
    """The value of `--max-reasoning-tokens`, if it was given."""

    @property
    def expects_reasoning(self) -> bool:
        """Whether the preset says that the model reasons, and no field of the user's may have turned that off."""
        return bool(self.preset.reasoning_parser) and "chat_template_kwargs" not in self.fields

    def room_for(self, request: Request) -> int:
        """Return the limit on a request's reasoning and answer together, for a model that reasons.

        Without `--max-reasoning-tokens`, a value of `--max-tokens` is that limit.
        """
        if self.max_reasoning_tokens:
            return request.max_tokens + self.max_reasoning_tokens
        return self.max_tokens or max(request.max_tokens, WITH_REASONING)

    def request(
        self,
        messages: Sequence[Message],
        temperature: float,
        max_tokens: int | None,
        stop: tuple[str, ...],
        schema: Mapping[str, Any] | None = None,
        fields: Mapping[str, Any] | None = None,
    ) -> Request:
        """Build the request for the arguments of one `Model.ask`. It has no seed yet.

        `fields` are further fields for its body, as a program sends them to an endpoint.
        """
        if self.preset.always_reasons:
            # A stop string would cut the reasoning short, so `clean` applies it afterwards.
            messages, stop = _without_system_turn(messages), ()
        extra = {**(fields or {}), **self.fields}
        if schema is not None:
            extra.setdefault(
                "response_format", {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
            )
        temperature = temperature or self.preset.temperature
        if extra.get("temperature") is not None:  # null stays among the fields, so that the engine leaves it out
            temperature = extra.pop("temperature")
        return Request(
            messages=tuple(messages),
            temperature=float(temperature),
            max_tokens=self.max_tokens or max_tokens or self.preset.max_tokens,
            stop=stop,
            extra=self.preset.sampling | extra if temperature else extra,
            max_reasoning_tokens=self.max_reasoning_tokens,
        )

    def clean(self, request: Request, completion: Completion, stop: tuple[str, ...]) -> Completion:
        """Move any reasoning out of the completion's text, and cut the text at the first stop string."""
        if not completion.answered:
            return completion
        opened = completion.finish == "length" and not completion.reasoning and self.preset.always_reasons
        reasoning, text = split_reasoning(completion.text, opened=opened, prompt=request.text)
        if (kept := cut_at_stop(text, stop)) == completion.text:
            return completion
        # A server that went on past a stop string may have reached the limit later, but the reply is whole.
        finish = completion.finish if kept == text else "stop"
        return replace(completion, text=kept, reasoning=completion.reasoning or reasoning, finish=finish)

    def describe(self) -> dict[str, Any]:
        """Return every setting that can change an answer, as it is stored in `run.json`."""
        newer = {"sampling": self.preset.sampling, "max_reasoning_tokens": self.max_reasoning_tokens}
        return {
            "max_tokens": self.max_tokens or self.preset.max_tokens,
            "max_tokens_forced": self.max_tokens is not None,
            "context": self.preset.context,
            "temperature_for_greedy": self.preset.temperature,
            "reasoning": self.preset.always_reasons,
            "fields": dict(self.fields),
            **{name: value for name, value in newer.items() if value},  # so that older runs keep their fingerprints
        }

    @classmethod
    def described(cls, about: Mapping[str, Any]) -> "Decoding":
        """Rebuild the settings from the output of `describe`, so that a replay makes the same requests."""
        preset = Preset(
            "",
            about["context"],
            about["max_tokens"],
            temperature=about["temperature_for_greedy"],
            reasoning_parser="deepseek_r1" if about["reasoning"] else None,
            **about.get("sampling", {}),
        )
        forced = about["max_tokens"] if about["max_tokens_forced"] else None
        return cls(preset, forced, about["fields"], about.get("max_reasoning_tokens"))


def _without_system_turn(messages: Sequence[Message]) -> Sequence[Message]:
    """Merge a leading system message into the first user message, for reasoning models."""
    match messages:
        case [{"role": "system", "content": system}, {"role": "user", "content": user}, *rest]:
            return [{"role": "user", "content": f"{system}\n\n{user}"}, *rest]
    return messages
