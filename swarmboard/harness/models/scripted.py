"""A stand-in model, for the tests of a user's own system."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from swarmboard.harness.errors import Overflow
from swarmboard.harness.models.handle import Model
from swarmboard.harness.models.meter import Meter
from swarmboard.harness.models.presets import Decoding, Preset
from swarmboard.harness.models.requests import Completion, Message, Request
from swarmboard.harness.models.workbench import Workbench

T = TypeVar("T")


class Asked(str):
    """The text of a request's messages, with blank lines between them."""

    messages: Sequence[Message]
    temperature: float
    seed: int | None
    max_tokens: int


Script = str | Sequence[str] | Mapping[str, str] | Callable[[Asked], str]


class ScriptedEngine:
    """It counts words as tokens."""

    decoding = Decoding(Preset("scripted"))

    def __init__(self, script: Script) -> None:
        self._script = script
        self.prompts: list[Asked] = []

    async def complete(self, request: Request) -> Completion:
        self.prompts.append(asked := Asked("\n\n".join(message["content"] for message in request.messages)))
        asked.messages, asked.temperature, asked.seed = request.messages, request.temperature, request.seed
        asked.max_tokens = request.max_tokens
        try:
            reply = self._reply(asked)
        except Overflow:
            return Completion("", finish="overflow")
        return Completion(reply, len(asked.split()), len(reply.split()))

    async def compute(self, key: str, job: Callable[[Workbench], Completion]) -> Completion:
        return await self.run(job)

    async def run(self, job: Callable[[Workbench], T]) -> T:
        return job(Workbench())

    async def aclose(self) -> None:
        pass

    def _reply(self, asked: Asked) -> str:
        script = self._script
        if isinstance(script, str):
            return script
        if callable(script):
            return script(asked)
        if isinstance(script, Mapping):
            script = [reply for part, reply in script.items() if part in asked]
        else:
            script = script[len(self.prompts) - 1 :]
        if script:
            return script[0]
        raise AssertionError(f"The script has no reply for call {len(self.prompts)}: {asked[-200:]!r}")


class ScriptedModel(Model):
    """Pass it to a system in place of a `Model`, or to `sb.run` as the backbone. It never gets on a leaderboard.

    The script is one reply for every call, a list of replies in order, a dictionary from a part of the prompt to its
    reply, or a function of the prompt, which may raise `Overflow`.
    """

    def __init__(self, script: Script, seed: int = 0) -> None:
        self.engine = ScriptedEngine(script)
        super().__init__(self.engine, Meter(seed, "", ""))

    @property
    def prompts(self) -> list[Asked]:
        return self.engine.prompts

    @property
    def notes(self) -> dict[str, Any]:
        return self._meter.notes

    @property
    def depth(self) -> int:
        """The longest chain of calls so far."""
        return self._meter.clock.depth

    def __str__(self) -> str:
        return "scripted"
