"""Tools: describing Python functions to a model, the calls that a model makes, and carrying those out."""

import inspect
import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_json

from swarmboard.harness.errors import Failure
from swarmboard.harness.models.requests import Message, Request
from swarmboard.harness.util.event_loop import in_thread
from swarmboard.harness.util.hashing import digest

Tool = Callable[..., Any] | Mapping[str, Any]
"""A typed Python function, or the JSON description of one, with its "name", "description" and "parameters"."""
NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
"""The names that every provider allows a tool to have."""
ID_LENGTH = 9
"""The length of a call's id. Mistral's models take no other."""


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run a tool. A reply has these as its `tool_calls`, and a `ScriptedModel` may give them.

    Attributes:
        name: The tool's name.
        arguments: The arguments by name, or the model's own text if that is not a JSON object.
        id: The value that the message with the result must have as its "tool_call_id".

    Example:
        >>> def add(a: int, b: int) -> int:
        ...     return a + b
        >>> model = sb.ScriptedModel([sb.ToolCall("add", {"a": 2, "b": 3})])
        >>> [call] = asyncio.run(model.ask("What is 2 + 3?", tools=[add])).tool_calls
        >>> call.name, call.arguments
        ('add', {'a': 2, 'b': 3})
    """

    name: str
    arguments: Any
    id: str = ""

    @classmethod
    def read(cls, call: Mapping[str, Any]) -> "ToolCall":
        """Read a call as a chat message holds it.

        Args:
            call: An entry of the message's "tool_calls".
        """
        text = arguments = call["function"]["arguments"]
        with suppress(ValueError, RecursionError):
            arguments = json.loads(text.strip() or "{}") if isinstance(text, str) else text
        return cls(call["function"]["name"], arguments if isinstance(arguments, dict) else text, call.get("id", ""))


class Function:
    """A Python function as a tool. Its signature and docstring describe it, and pydantic checks its arguments."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self._plain = function, getattr(function, "func", function)
        self.name: str = getattr(self._plain, "__name__", type(self._plain).__name__)
        # Arguments that `partial` has fixed are hidden from the model, because one may be an API key.
        self._bound = set(getattr(function, "keywords", ()))

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.function)  # type: ignore[arg-type]

    def describe(self) -> dict[str, Any]:
        """Return the description that the model gets."""
        from docstring_parser import parse

        try:
            parameters = self._adapter.json_schema()
        except PydanticUserError as error:
            raise TypeError(
                f"The tool {self.name} must be a plain function or method, with arguments that JSON can hold."
            ) from error
        if parameters.get("type") != "object":
            raise TypeError(f"The tool {self.name} must take all its arguments by name.")
        docstring = parse(inspect.getdoc(self._plain) or "")
        explained = {each.arg_name: each.description for each in docstring.params if each.description}
        parameters["properties"] = {
            name: each for name, each in parameters["properties"].items() if name not in self._bound
        }
        for name, parameter in parameters["properties"].items():
            parameter.pop("title", None)  # it only repeats the name, and would be paid for in every request
            if name in explained:
                parameter.setdefault("description", " ".join(explained[name].split()))
        return {"name": self.name, "description": (docstring.description or "").strip(), "parameters": parameters}

    async def run(self, arguments: Any) -> str:
        """Call the function, and return its result or its error as text for the model."""
        if not isinstance(arguments, dict):
            return "Error: the arguments are not a JSON object."
        if fixed := self._bound & arguments.keys():
            return f"Error: {min(fixed)}: Unexpected keyword argument"
        try:
            if inspect.iscoroutinefunction(self.function):
                result = self._adapter.validate_python(arguments)
            else:
                result = await in_thread(lambda: self._adapter.validate_python(arguments))
            if inspect.isawaitable(result):
                result = await result
        except Failure:
            raise
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            return f"Error: {'; '.join(faults)}"
        except (Exception, SystemExit) as error:
            return f"Error: {type(error).__name__}: {error}"
        return result if isinstance(result, str) else to_json(result, serialize_unknown=True).decode()


def described(tools: Sequence[Tool]) -> tuple[dict[str, Any], ...]:
    """Return the JSON description of each tool. OpenAI's wrapping of one in {"function": ...} is taken off."""
    if callable(tools) or isinstance(tools, Mapping):
        raise TypeError("`tools` takes a list, even of one tool.")
    found = [Function(tool).describe() if callable(tool) else dict(tool.get("function", tool)) for tool in tools]
    names = [str(each.get("name", "")) for each in found]
    for name in names:
        if not NAME.fullmatch(name):
            raise TypeError(f"A tool's name has up to 64 letters, digits, hyphens and underscores, unlike {name!r}.")
        if names.count(name) > 1:
            raise TypeError(f"Two tools are called {name!r}.")
    return tuple({key: value for key, value in each.items() if key != "type" and value is not None} for each in found)


def as_in_messages(request: Request, calls: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Write a completion's tool calls as a chat message holds them, with ids that follow from the request alone."""
    return [
        {
            "id": digest(request.hashed(), number)[:ID_LENGTH],
            "type": "function",
            "function": {"name": call["name"], "arguments": call["arguments"]},
            **{name: value for name, value in call.items() if name not in ("name", "arguments")},
        }
        for number, call in enumerate(calls)
    ]


def with_numbered_calls(messages: Sequence[Message]) -> list[Message]:
    """Replace the ids of tool calls by their numbers, so that ids which someone drew at random change no request."""
    numbers: dict[str, str] = {}

    def numbered(original: str) -> str:
        return numbers.setdefault(original, f"call{len(numbers) + 1:0{ID_LENGTH - 4}}")

    def renumbered(message: Message) -> Message:
        changed = dict(message)
        if calls := message.get("tool_calls"):
            changed["tool_calls"] = [{**call, "id": numbered(call.get("id", ""))} for call in calls]
        if "tool_call_id" in message:
            changed["tool_call_id"] = numbered(message["tool_call_id"])
        return changed | {"content": message.get("content") or ""}

    return list(map(renumbered, messages))
