"""What goes to an engine and what comes back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

Message = Mapping[str, str]


@dataclass(frozen=True)
class Request:
    messages: tuple[Message, ...]
    temperature: float
    max_tokens: int
    stop: tuple[str, ...] = ()
    seed: int | None = None
    """None when greedy, so that all run seeds share the request."""
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Completion:
    text: str
    prompt_tokens: int = 0
    completion_tokens: int = 0
    seconds: float = 0.0
    finish: Literal["stop", "length", "overflow"] = "stop"
    reasoning: str = ""


class Engine(Protocol):
    """Starts on its first request, so that a run served from the tape or cache loads no model."""

    async def complete(self, request: Request) -> Completion: ...

    async def aclose(self) -> None: ...


def split_reasoning(text: str, *, opened: bool = False) -> tuple[str, str]:
    """The reasoning and the rest. `opened` says that the chat template has already written `<think>`."""
    reasoning, closed, rest = text.rpartition("</think>")
    if closed:
        return reasoning.strip().removeprefix("<think>").strip(), rest.lstrip("\n")
    if opened or text.lstrip().startswith("<think>"):
        return text.strip().removeprefix("<think>").strip(), ""
    return "", text


def cut_at_stop(text: str, stop: tuple[str, ...]) -> str:
    return text[: min((text.index(mark) for mark in stop if mark in text), default=None)]
