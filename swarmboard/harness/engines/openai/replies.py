"""Reading a chat completion: its text and reasoning, why it ended, and what it cost."""

import json
import re
from collections.abc import Iterator
from typing import Any

from swarmboard.harness.engines.openai.faults import Refusal, Response, Retry, cause_of, fault_of
from swarmboard.harness.models.requests import CHARACTERS_PER_TOKEN, IMPOSSIBLE, Completion, Request, estimated_tokens
from swarmboard.harness.storage.format import Finish

TOKENS_PER_MESSAGE = 4
"""The tokens that a chat template is assumed to add to each message, when a server reports no counts."""
FINISHES: dict[Finish, re.Pattern[str]] = {
    "refused": re.compile(r"filter|safety|refus|recitation|prohibited|blocklist|spii|sensitive|guardrail"),
    "length": re.compile(r"length|max_?\w*tokens|context|repetition"),
    "stop": re.compile(r"^(stop|eo[stgm]|end|complete|finish|done|normal|tool|function|$)"),
}
"""The words for each way in which a reply can end. Any other word means that the server broke off."""
COUNT = re.compile(r"[0-9]{1,12}(\.0)?")
ALL_REASONING = re.compile(r"output limit was reached|with (a )?higher max_\w*tokens")
"""The error by which OpenAI says that reasoning has used up the output limit."""


class BrokenOff(Retry):
    """The server began a reply and did not finish it."""


def read_completion(response: Response, request: Request) -> Completion:
    """Read the reply to a request, or raise `Retry` or `Refusal` if there is none."""
    if response.status != 200:
        return _read_error(response, request)
    try:
        body = json.loads(response.text)
    except (ValueError, RecursionError):
        body = None
    match body:
        case {"error": {"code": int(status)}} if 400 <= status < 600:  # the status line was sent before it failed
            return _read_error(response._replace(status=status), request)
        case {"choices": [dict(choice), *_]} if choice.get("message") or choice.get("finish_reason"):
            try:
                return _completion(body, choice, request, round(response.seconds, 4))
            except (TypeError, KeyError, AttributeError, RecursionError):
                pass
        case {"choices": [], "usage": dict()}:  # the prompt was read and charged, and a filter let nothing through
            return _completion(body, {"finish_reason": "filtered"}, request, round(response.seconds, 4))
        case _ if not isinstance(body, dict) or "choices" in body or "usage" not in body:
            raise Retry(f"the response is not a chat completion ({cause_of(response)[:90]})")
    # The model has answered and been paid, so asking again would only pay again.
    raise Refusal(f"replies in a form that swarmboard cannot read ({cause_of(response._replace(text=repr(body)))}).")


def _read_error(response: Response, request: Request) -> Completion:
    """Raise the fault that an error response stands for, unless it only says that the reply was cut off."""
    text = response.text
    for quoted in (json.dumps(each["content"])[1:-1] for each in request.messages):
        text = text.replace(quoted, "...") if len(quoted) > 20 else text  # the prompt's words are not the server's
    if ALL_REASONING.search(text):
        usage = dict.fromkeys(("completion_tokens", "reasoning_tokens"), request.max_tokens)
        return Completion("", seconds=round(response.seconds, 4), finish="length", **_tokens(usage, request, ""))
    raise fault_of(response._replace(text=text))


def _completion(body: dict[str, Any], choice: dict[str, Any], request: Request, seconds: float) -> Completion:
    reason, message = str(choice.get("finish_reason") or "").lower(), choice.get("message") or {}
    if not (finish := next((finish for finish, said in FINISHES.items() if said.search(reason)), None)):
        raise BrokenOff(f"generation ended in {reason[:40]!r}")
    if finish == "stop" and not message and choice.get("text"):
        raise TypeError("This is a text completion.")
    content = message.get("content")
    text = _text(content)
    thoughts = _text(message.get("reasoning") or message.get("reasoning_content")) or _text(content, thinking=True)
    calls = list(map(_tool_call, message.get("tool_calls") or ())) if request.tools else []
    tokens = _tokens(body.get("usage"), request, thoughts + text + "".join(c["name"] + c["arguments"] for c in calls))
    if finish == "refused" or (message.get("refusal") and not text):
        finish, text = "refused", _text(message.get("refusal")) or f"the reply was withheld ({reason[:40]!r})"
    if request.top_logprobs is not None and text and finish != "refused":
        tokens["logprobs"] = _logprobs(choice, request.top_logprobs)
    model = _text(body.get("model"))
    return Completion(text, seconds=seconds, finish=finish, reasoning=thoughts, model=model, tool_calls=calls, **tokens)


def _tool_call(call: dict[str, Any]) -> dict[str, Any]:
    """Read a tool call without its id. Gemini's signature of its reasoning is kept, because it has to be sent back."""
    given = call["function"].get("arguments") or "{}"
    arguments = _text(given) if isinstance(given, str) else json.dumps(given)
    signature = {"extra_content": call["extra_content"]} if call.get("extra_content") else {}
    return {"name": _text(call["function"].get("name")), "arguments": arguments, **signature}


def _logprobs(choice: dict[str, Any], top: int) -> list[Any]:
    """Read the log-probabilities of a reply's tokens. A server that has disregarded the request for them is refused."""

    def pair(entry: dict[str, Any]) -> list[Any]:
        logprob = entry["logprob"]  # JSON cannot hold minus infinity, so servers send null or a large number instead
        return [_text(entry["token"]), logprob + 0.0 if logprob is not None and logprob > IMPOSSIBLE else IMPOSSIBLE]

    entries = (choice.get("logprobs") or {}).get("content") or []
    if not entries or (top and not any(entry.get("top_logprobs") for entry in entries)):
        lacking = "the likeliest tokens" if entries else "log-probabilities"
        raise Refusal(f"disregards the request for {lacking}, which the system needs. Use a server that gives them.")
    likeliest = (sorted(map(pair, entry.get("top_logprobs") or ()), key=lambda each: -each[1]) for entry in entries)
    return [[*pair(entry), others[:top]] for entry, others in zip(entries, likeliest, strict=True)]


def _text(content: Any, *, thinking: bool = False) -> str:
    """Return the text of some content, which is a string or a list of typed parts, or else its thinking parts."""
    if not isinstance(content, list):
        # The output limit can cut a character in half. JSON can carry such halves, but UTF-8 cannot.
        return "" if thinking or content is None else str(content.encode(errors="replace"), "utf-8")
    parts = [{"text": part} if isinstance(part, str) else part for part in content]
    if not any("text" in part or part["type"] in ("thinking", "reasoning") for part in parts) and parts:
        raise TypeError("No part holds text.")
    wanted = (part for part in parts if (part.get("type") in ("thinking", "reasoning")) == thinking)
    return "".join(_text(part.get("text") or part.get("thinking") or part.get("reasoning")) for part in wanted)


def _counts(usage: object) -> Iterator[tuple[str, int]]:
    """Yield every count in a server's usage, at any depth, with its name."""
    for name, value in usage.items() if isinstance(usage, dict) else ():
        yield from [(name, int(float(value)))] if COUNT.fullmatch(str(value)) else _counts(value)


def _tokens(usage: object, request: Request, written: str) -> dict[str, Any]:
    """Return the token counts of a `Completion`, from the server's usage and, where that has none, from the text."""
    counts = dict(sorted(_counts(usage)))  # of a name that occurs twice, this keeps the larger

    def count(*names: str) -> int:
        return max([counts.get(name, 0) for name in names])

    prompt, total = count("prompt_tokens", "input_tokens"), count("total_tokens")
    completion, reasoning = count("completion_tokens", "output_tokens"), count("reasoning_tokens")
    prompt = prompt or (completion and max(total - completion, 0))
    # Some providers count reasoning beside the completion. It then shows in the total, or is the larger of the two.
    beside = (prompt and max(total - prompt - completion, 0)) or reasoning * (reasoning > completion)
    if beside and (completion or not written):
        reasoning = reasoning or beside
    completion += beside
    characters = sum(len(str(message["content"])) for message in request.messages)
    about_tools = (request.tools, *(message.get("tool_calls") for message in request.messages))
    characters += sum(len(json.dumps(each)) for each in about_tools if each)
    guess = TOKENS_PER_MESSAGE * len(request.messages) + characters // CHARACTERS_PER_TOKEN
    return {
        "prompt_tokens": prompt or guess,
        "completion_tokens": completion or estimated_tokens(written),
        "reasoning_tokens": min(reasoning, completion),
        "cached_tokens": min(count("cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens"), prompt),
        "estimated": not prompt or bool(written and not completion),
    }
