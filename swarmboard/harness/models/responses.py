"""Reading a chat server's response: a completion, a reason to try again, or a refusal."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from swarmboard.harness.errors import BadInput, Failure, Incomplete
from swarmboard.harness.models.requests import Completion

KEY_VARIABLE = "OPENAI_API_KEY"
LONGEST_RETRY_AFTER = 300.0
# The wordings of OpenAI, vLLM and llama.cpp.
OVERFLOW = re.compile(r"context_length_exceeded|maximum context length|maximum model length|exceed_context_size", re.I)
CONTEXT = re.compile(r"(?:maximum context length is |max_model_len=(?:max_total_tokens=)?)(\d+)")


class Retry(Exception):
    def __init__(self, cause: str, after: float = 0) -> None:
        super().__init__(cause)
        self.after = after


class Refusal(Exception):
    """Sending the request again would not help. The message completes "The server at URL ..."."""

    def __init__(self, message: str, kind: type[Failure] = BadInput, body: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        self._body = body.lower()

    def rejects(self, field: str) -> bool:
        return field in self._body and ("unsupported_parameter" in self._body or "not supported" in self._body)


class _Message(BaseModel):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt
    completion_tokens: NonNegativeInt


class _Response(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


def read_completion(status: int, headers: Mapping[str, str], content: bytes, seconds: float, limit: int) -> Completion:
    if status != 200:
        return _read_error(status, headers, content.decode(errors="replace"), limit)
    try:
        response = _Response.model_validate_json(content)
    except ValidationError:
        raise Retry("the response is no chat completion.") from None
    if response.usage is None:
        raise Refusal("reports no token usage, so costs cannot be counted.")
    choice = response.choices[0]
    if choice.finish_reason in ("abort", "error"):
        raise Retry(f"generation ended in {choice.finish_reason!r}.")
    return Completion(
        text=choice.message.content or "",
        reasoning=choice.message.reasoning or choice.message.reasoning_content or "",
        prompt_tokens=response.usage.prompt_tokens,
        completion_tokens=response.usage.completion_tokens,
        seconds=round(seconds, 4),
        finish="length" if choice.finish_reason == "length" else "stop",
    )


def _read_error(status: int, headers: Mapping[str, str], body: str, limit: int) -> Completion:
    if (context := CONTEXT.search(body)) and limit >= int(context[1]):
        raise Refusal(f"has a context of {context[1]} tokens, all taken by the output limit. Lower --max-tokens.")
    if OVERFLOW.search(body):
        return Completion("", finish="overflow")
    cause = f"HTTP {status}: {_message(body)}"
    if "insufficient_quota" in body:
        raise Refusal(f"says that the quota is spent ({cause}).", Incomplete)
    if status in (408, 409, 429) or status >= 500:
        raise Retry(cause, _retry_after(headers))
    if status in (401, 403):
        raise Refusal(f"refuses the key (HTTP {status}). Check {KEY_VARIABLE}.")
    if status == 404:
        raise Refusal(f"knows no such model or path ({cause}). Check --backbone, and that --base-url ends in /v1.")
    raise Refusal(f"rejects the request ({cause}).", body=body)


def _message(body: str) -> str:
    with suppress(ValueError, KeyError, TypeError):
        body = str(json.loads(body)["error"]["message"])
    return " ".join(body.split())[:300]


def _retry_after(headers: Mapping[str, str]) -> float:
    """The header holds seconds or a date."""
    value, seconds = headers.get("Retry-After", ""), 0.0
    with suppress(ValueError, TypeError):
        seconds = (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    with suppress(ValueError):
        seconds = float(value)
    with suppress(ValueError, KeyError):
        seconds = float(headers["retry-after-ms"]) / 1000
    return min(LONGEST_RETRY_AFTER, seconds)
