"""The `Model` that a system calls. It seeds every request, counts its cost and adds it to the item's trace."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from types import GeneratorType
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from swarmboard.harness.errors import Overflow, Refused, recording_failures
from swarmboard.harness.models.decoding import Decoding
from swarmboard.harness.models.meter import BRANCH_CLOCK, Branch, Call, Clock, Meter
from swarmboard.harness.models.reply import Reply, reply_of
from swarmboard.harness.models.requests import Completion, Message, Request
from swarmboard.harness.models.tool_use import run_python, use_tools
from swarmboard.harness.models.tools import Tool, described, with_numbered_calls
from swarmboard.harness.models.workbench import Counted, Portable, Workbench, counted
from swarmboard.harness.sandbox.printing import Printed
from swarmboard.harness.util.event_loop import spawn
from swarmboard.harness.util.hashing import derive_seed, digest

if TYPE_CHECKING:
    from numpy.random import Generator

    from swarmboard.harness.models.endpoint.session import Api

T = TypeVar("T")
MOST_LOGPROBS = 20
"""The most alternatives to a token that OpenAI and vLLM give."""
Prompt = str | Sequence[Message]
"""The text of one user message, or a list of chat messages."""


class Transport(Protocol):
    """What a `Model` sends its requests through: a live model, the tape of a replay, or a script."""

    @property
    def decoding(self) -> Decoding:
        """The settings that turn a system's call into a request."""

    @property
    def is_replay(self) -> bool:
        """Whether it answers from a tape alone, so that nothing outside should be touched."""

    async def complete(self, request: Request) -> Completion:
        """Return the completion for a request."""

    async def taped(self, key: str, work: Callable[[], Awaitable[Completion]], what: str) -> Completion:
        """Return the value recorded under `key`, or else the result of `work`. `what` names it in a message."""

    async def run(self, job: Callable[[Workbench], T]) -> T:
        """Run a job on the workbench without recording its result."""


class Model:
    """The language model, as a system sees it while it solves one item with one seed.

    The harness makes one for each item and passes it to the system. It derives a seed for every sampled request, counts
    tokens and latency, and records every call, so a system does none of that itself. To call a system outside a run,
    pass it an `sb.ScriptedModel`.

    Every call has a *path*, such as `critic` or `0/solver`, which `agent`, `start` and `gather` extend. The path names
    the call in traces and goes into its sampling seed, so the order in which calls arrive changes no sample.

    Example:
        >>> async def second_look(problem: sb.Problem, model: sb.Model) -> str:
        ...     draft = await model.ask(problem.prompt, temperature=0.7)
        ...     return await model.ask(f"{problem.prompt} Check this draft, then answer: {draft}")
        >>> model = sb.ScriptedModel(["Answer: 5", "Answer: 4"])
        >>> asyncio.run(second_look(sb.Question("1", "What is 2 + 2?"), model))
        'Answer: 4'
    """

    def __init__(self, transport: Transport, meter: Meter, path: tuple[str, ...] = (), role: str = "") -> None:
        self._transport = transport
        self._meter = meter
        self._path = path
        self._role = role

    async def ask(
        self,
        prompt: Prompt,
        *,
        system: str | None = None,
        temperature: float = 0,
        max_tokens: int | None = None,
        stop: str | Sequence[str] | None = None,
        schema: Mapping[str, Any] | type[BaseModel] | None = None,
        tools: Sequence[Tool] = (),
        tool_choice: str | None = None,
        logprobs: int | None = None,
    ) -> Reply:
        """Send one request to the model and return its reply.

        Identical requests at temperature 0 get the same reply, and an item is charged for it once. At a higher
        temperature, each call is a new sample.

        Args:
            prompt: The text of a user message, or a list of chat messages, each with a "role" and a "content".
            system: A system message to put before the prompt.
            temperature: The sampling temperature. 0 means greedy decoding, except on a reasoning model whose preset
                samples instead. `--request temperature=T` overrides it.
            max_tokens: The limit on the answer's tokens. The default is the backbone's, and `--max-tokens` overrides
                both. A model that reasons gets further tokens for that.
            stop: One or more strings. The reply ends before the first that occurs after any reasoning.
            schema: A JSON schema or a pydantic model. The reply is then JSON text of that shape.
            tools: Typed Python functions, or JSON descriptions of functions, that the model may ask to run. They are
                not run here, but listed in the reply's `tool_calls`. `use_tools` runs them.
            tool_choice: "none" forbids tool calls, "required" demands one, and a tool's name demands that tool. By
                default the model decides.
            logprobs: A number from 0 to 20. The reply's `logprobs` then has the log-probability of each of its tokens,
                and of this many of the likeliest tokens at each place.

        Returns:
            The reply, as a string whose attribute `truncated` says whether it was cut off at `max_tokens`.

        Raises:
            Overflow: If the prompt does not fit in the model's context window.
            Refused: If the server refuses this prompt, as a content filter does.

        Example:
            >>> model = sb.ScriptedModel("Paris. It lies on the Seine.")
            >>> asyncio.run(model.ask("What is the capital of France?", system="Be brief.", stop="."))
            'Paris'
        """
        messages = _as_messages(prompt)
        if system:
            messages.insert(0, {"role": "system", "content": system})
        shape = schema.model_json_schema() if isinstance(schema, type) else schema
        stops = (stop,) if isinstance(stop, str) else tuple(stop or ())
        history = with_numbered_calls(messages) if tools else messages
        request = self._transport.decoding.request(history, temperature, max_tokens, stops, shape)
        return reply_of(*await self._send(extended(request, tools, tool_choice, logprobs), stops))

    async def _send(self, request: Request, stops: tuple[str, ...]) -> tuple[Request, Completion]:
        """Seed a request, and return it with its completion. Raise if the model could not answer it."""
        clock = self._meter.now()
        path = (*clock.path, *self._path)
        request = self._seeded(request, path)
        await self._meter.admit_call()
        try:
            completion = await self._call(request, stops, path, clock)
        except asyncio.CancelledError:
            if not self._meter.ended or self._meter.limit_exceeded:  # otherwise the whole command is stopping
                self._meter.abandoned.append(spawn(self._call(request, stops, path, clock)))
            raise
        if completion.finish == "overflow":
            raise Overflow("The prompt exceeds the model's context.")
        if completion.finish == "refused":
            raise Refused(completion.text)
        return request, completion

    async def _call(self, request: Request, stops: tuple[str, ...], path: tuple[str, ...], clock: Clock) -> Completion:
        """Get a request's completion, and charge it to the item and to the clock of the branch that asked."""
        with self._waiting():
            completion = self._transport.decoding.clean(request, await self._transport.complete(request), stops)
        self._meter.add(Call(path, clock.seconds, request, completion, self._role), clock)
        return completion

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        """Mark a block in which the item waits for the harness, whose delays and faults are not the system's."""
        self._meter.under_way += 1
        stopwatch = self._meter.now().stopwatch
        try:
            with recording_failures(), stopwatch.paused() if stopwatch else nullcontext():
                yield
        finally:
            self._meter.under_way -= 1

    async def sample(self, prompt: Prompt, n: int, *, temperature: float = 0.7, **settings: Any) -> list[Reply]:
        """Draw several independent replies to one prompt, concurrently.

        Each sample is a separate request, so the prompt's tokens are counted `n` times.

        Args:
            prompt: The text of a user message, or a list of chat messages.
            n: The number of samples.
            temperature: The sampling temperature.
            **settings: Any other arguments of `ask`.

        Returns:
            A list of `n` replies.

        Raises:
            Overflow: If the prompt does not fit in the model's context window.
            Refused: If the server refuses this prompt, as a content filter does.

        Example:
            >>> model = sb.ScriptedModel(["Answer: 4", "Answer: 5", "Answer: 4"])
            >>> asyncio.run(model.sample("What is 2 + 2?", 3))
            ['Answer: 4', 'Answer: 5', 'Answer: 4']
        """
        return await self.gather(*(self.ask(prompt, temperature=temperature, **settings) for _ in range(n)))

    async def use_tools(
        self,
        prompt: Prompt,
        tools: Sequence[Tool],
        *,
        max_turns: int = 10,
        always_run: Sequence[Tool] = (),
        **settings: Any,
    ) -> Reply:
        """Let the model use tools: ask it, run the calls in its reply, and ask again until it makes no more.

        The calls of one reply run concurrently, and a function that is not async runs in a thread. A bad argument or an
        exception goes back to the model as text. Results are recorded, so a replay does not call the function again,
        unless it is in `always_run` or has used a `Model` itself.

        Args:
            prompt: The text of a user message, or a list of chat messages.
            tools: Python functions. Their annotations and docstrings tell the model how to use them.
            max_turns: The most requests to make. The last forbids tool calls, so that the model answers.
            always_run: Those of the tools whose side effects the system relies on, such as one that saves the answer
                in a variable. A replay runs them too.
            **settings: Any other arguments of `ask`.

        Returns:
            The model's last reply.

        Raises:
            Overflow: If the conversation outgrows the model's context window.
            Refused: If the server refuses a prompt, as a content filter does.

        Example:
            >>> def add(a: int, b: int) -> int:
            ...     "Add two numbers."
            ...     return a + b
            >>> model = sb.ScriptedModel([sb.ToolCall("add", {"a": 2, "b": 3}), "Answer: 5"])
            >>> asyncio.run(model.use_tools("What is 2 + 3?", [add]))
            'Answer: 5'
            >>> model.prompts[1].messages[-1]["content"]
            '5'
        """
        return await use_tools(self, _as_messages(prompt), tools, max_turns, always_run, settings)

    async def run_python(self, code: str, *, seconds: float = 10) -> Printed:
        """Run a Python program in the sandbox. Its result is recorded, and its time counts towards the item's latency.

        Each program starts afresh. It can import the standard library, NumPy, SciPy and SymPy.

        Args:
            code: The program.
            seconds: Its time limit. A program that passes a limit of the sandbox loses its output.

        Returns:
            An object whose `stdout` is what the program printed, up to 4,000 bytes, and whose `error` is the exception
            or limit that ended it, or None. As a string it has both.

        Example:
            >>> result = asyncio.run(sb.ScriptedModel("").run_python("print(6 * 7); 1 / 0"))
            >>> result.stdout, result.error
            ('42\\n', 'ZeroDivisionError: division by zero (line 1)')
        """
        return await run_python(self, code, seconds)

    def endpoint(self) -> AbstractAsyncContextManager["Api"]:
        """Serve this model at an OpenAI-compatible address on this machine, for an agent that has its own client.

        Its calls are metered, seeded, cached, limited, traced and replayed like those of `ask`. Any model name means
        this model, unless it is the name of one of the system's roles. Use an async client, or run a blocking one with
        `asyncio.to_thread`.

        Returns:
            An async context manager. It gives an object with `base_url`, and an `api_key` that works within the block.

        Example:
            >>> async def solve(problem, model):
            ...     from openai import AsyncOpenAI
            ...     async with model.endpoint() as api:
            ...         client = AsyncOpenAI(base_url=api.base_url, api_key=api.api_key)
            ...         return (await client.responses.create(model="any", input=problem.prompt)).output_text
        """
        from swarmboard.harness.models.endpoint.session import Session  # aiohttp's server is slow to import

        return Session(self, in_process=True).opened()

    def agent(self, name: str) -> "Model":
        """Return a handle to the same model for one named agent.

        The agent's calls appear under its name in traces, and its samples are independent of other agents'. Their cost
        counts towards the same item. The handle keeps no conversation history.

        Args:
            name: The agent's name, which is added to the path of its calls.

        Example:
            >>> model = sb.ScriptedModel("Heads.")
            >>> for name in ("alice", "bob"):
            ...     reply = asyncio.run(model.agent(name).ask("Toss a coin.", temperature=1))
            >>> model.prompts[0].seed == model.prompts[1].seed
            False
        """
        return Model(self._transport, self._meter, (*self._path, str(name)), self._role)

    def start(self, name: str, work: Coroutine[Any, Any, T]) -> Branch[T]:
        """Start a coroutine in the background, like `asyncio.create_task`, and time it as parallel work.

        Use it where calls depend on each other in a way that `gather` cannot express, as in a graph of agents. A branch
        that is never awaited still runs to its end, and its tokens count.

        Args:
            name: The branch's name, which is added to the path of its calls.
            work: The coroutine to run.

        Returns:
            An awaitable for the coroutine's result. It may be awaited any number of times.

        Example:
            >>> async def solve(model):
            ...     facts = model.start("facts", model.ask("List the facts."))
            ...     plan = await model.ask("Make a plan.")
            ...     return await model.ask(f"Combine these: {plan} {await facts}")
            >>> model = sb.ScriptedModel("Done.")
            >>> asyncio.run(solve(model)), len(model.prompts), model.depth
            ('Done.', 3, 2)
        """
        parent = self._meter.now()
        clock = replace(parent, path=(*parent.path, name))
        context = copy_context()
        context.run(BRANCH_CLOCK.set, clock)
        branch = Branch(spawn(work, context), clock, self._meter)
        self._meter.branches.append(branch)
        return branch

    async def gather(self, *works: Coroutine[Any, Any, T], names: Iterable[str] | None = None) -> list[T]:
        """Run coroutines concurrently and return their results in order.

        Prefer this to `asyncio.gather`. Here the item's latency grows only by that of the slowest coroutine, and each
        has seeds of its own. Under `asyncio.gather`, calls are timed as if they ran one after another.

        Args:
            *works: The coroutines to run.
            names: A name for each coroutine, which is added to the path of its calls. The default is its position.

        Example:
            >>> model = sb.ScriptedModel({"France": "Paris", "Peru": "Lima"})
            >>> asyncio.run(model.gather(model.ask("Capital of France?"), model.ask("Capital of Peru?")))
            ['Paris', 'Lima']
            >>> model.depth
            1
        """
        if len(works) == 1 and isinstance(works[0], list | tuple | GeneratorType):  # a list was passed without `*`
            works = tuple(works[0])
        names = map(str, range(len(works))) if names is None else names
        branches = [self.start(name, work) for name, work in zip(names, works, strict=True)]
        return [await branch for branch in branches]

    def random(self) -> "Generator":
        """Return a new NumPy generator for the system's own random choices, such as the order of its agents.

        It is seeded as a sample is, by the run's seed, the item and the path, so a run can be resumed and replayed.

        Example:
            >>> first, again = (sb.ScriptedModel("", seed=3).random().integers(1000) for _ in range(2))
            >>> bool(first == again)
            True
        """
        from numpy.random import default_rng  # `bench --help` does without NumPy

        return default_rng(self._next_seed(digest("random", (*self._meter.now().path, *self._path))))

    def note(self, **values: str | float | bool | None) -> None:
        """Save values of your own in this item's record. `sb.load` gives each as a column.

        Args:
            **values: The values, by name. A later note replaces an earlier one of the same name.

        Example:
            >>> model = sb.ScriptedModel("")
            >>> model.note(rounds=2, agreed=True)
            >>> model.notes
            {'rounds': 2, 'agreed': True}
        """
        if stopwatch := self._meter.now().stopwatch:
            stopwatch.has_used_model = True
        self._meter.notes |= to_jsonable_python(values, fallback=lambda each: getattr(each, "tolist", each.__str__)())

    def compare(self, solvers: Sequence[Callable[..., Awaitable[str]]], picked: int) -> None:
        """Declare that the system picked one of several solvers for this item, so that its choice can be evaluated.

        The system still runs the solver that it picked. On a test item, the harness then runs and grades the others,
        which does not count towards the system's cost. The summary compares the system with the best fixed solver, a
        random choice, and the best choice for each item.

        Args:
            solvers: Async functions `solver(problem, model)`, in the same order for every item. If they were ranked on
                the dev set, list the best first.
            picked: The index in `solvers` of the one that the system uses.

        Example:
            >>> async def direct(problem, model):
            ...     return await model.ask(problem.prompt)
            >>> async def careful(problem, model):
            ...     return await model.ask(f"{problem.prompt} Think step by step.")
            >>> async def router(problem, model):
            ...     solvers, picked = [direct, careful], int(len(problem.question) > 200)
            ...     model.compare(solvers, picked)
            ...     return await solvers[picked](problem, model)
            >>> asyncio.run(router(sb.Question("1", "What is 2 + 2?"), sb.ScriptedModel("Answer: 4")))
            'Answer: 4'
        """
        self._meter.solvers, self._meter.picked = solvers, picked

    async def compute(self, key: object, prepare: Callable[[Workbench], Callable[[], Any]]) -> Any:
        """Run heavy local work, such as a small network of the system's own, and count it towards the item's latency.

        The work runs on the workbench: the one thread that does all of a command's torch work.

        Args:
            key: A JSON-like value that identifies the result within the run, so it must cover all the inputs. The
                result is recorded under it, and a resumed or replayed run does not compute it again. With None, nothing
                is recorded.
            prepare: A function that takes the `Workbench`, loads what is needed, and returns a function without
                arguments that does the work. Only the second function is timed. If `prepare` is a `Portable` and there
                is a key, it may run on a cluster. If the work runs a language model, return an `sb.Counted`, so that
                its tokens are reported.

        Returns:
            The result of the work. With a key it passes through JSON; without one it may be of any type.

        Example:
            >>> def prepare(workbench):
            ...     weights = workbench.resident("my weights", lambda: [0.5, 1.5])
            ...     return lambda: sum(weights)
            >>> asyncio.run(sb.ScriptedModel("").compute("total", prepare))
            2.0
        """
        with self._waiting():
            if key is None:
                asked = time.monotonic()
                result, seconds = await self._transport.run(partial(_timed, prepare))
                self._meter.queued_seconds += time.monotonic() - asked
            else:
                job: Callable[[Workbench], Completion] = partial(_for_tape, prepare)
                if isinstance(prepare, Portable):
                    job = Portable(partial(_for_tape, prepare.work), prepare.folder)
                work, what = partial(self._transport.run, job), "a value from the system's own local model"
                completion = await self._transport.taped(digest("compute", key), work, what)
                result, seconds = Counted(json.loads(completion.text), completion.local_tokens), completion.seconds
        self._meter.now().computed(seconds)
        self._meter.local_tokens += result.tokens
        return result.value

    def _seeded(self, request: Request, path: tuple[str, ...]) -> Request:
        """Give a sampled request its seed, which depends on its path and on how often that path has made it."""
        if request.temperature == 0:
            return request
        return replace(request, seed=self._next_seed(digest(path, request.hashed())))

    def _next_seed(self, draw: str) -> int:
        """Derive a seed from what is drawn, and from how often this item has drawn it."""
        meter = self._meter
        meter.draws[draw] += 1
        return derive_seed(meter.seed, meter.task, meter.item, draw, meter.draws[draw])


def extended(request: Request, tools: Sequence[Tool], tool_choice: str | None, logprobs: int | None) -> Request:
    """Check the arguments about tools and log-probabilities, and return the request with them added."""
    if not tools and tool_choice in (None, "auto", "none") and logprobs is None:
        return request
    offered = described(tools)
    if tool_choice not in (None, "auto", "none", *["required"] * bool(offered), *(tool["name"] for tool in offered)):
        raise ValueError(f'tool_choice is "auto", "none", "required" or the name of a tool, and not {tool_choice!r}.')
    if logprobs is not None and (type(logprobs) is not int or not 0 <= logprobs <= MOST_LOGPROBS):
        raise ValueError(f"logprobs is a number from 0 to {MOST_LOGPROBS}, and not {logprobs!r}.")
    choice = tool_choice if offered and tool_choice != "auto" else None
    return replace(request, tools=offered, tool_choice=choice, top_logprobs=logprobs)


def _timed(prepare: Callable[..., Callable[[], Any]], *arguments: object) -> tuple[Counted[Any], float]:
    """Call `prepare`, then the function that it returns. Return that function's result and its time in seconds."""
    work = prepare(*arguments)
    began = time.perf_counter()
    return counted(work()), round(time.perf_counter() - began, 4)


def _for_tape(prepare: Callable[..., Callable[[], Any]], *arguments: object) -> Completion:
    """Run `_timed`, and wrap its result as a completion so that it can be recorded on the tape."""
    result, seconds = _timed(prepare, *arguments)
    return Completion(json.dumps(result.value), seconds=seconds, local_tokens=result.tokens)


def _as_messages(prompt: Prompt) -> list[Message]:
    """Turn a prompt into chat messages. They are copies, because a system may go on to change its own list."""
    if isinstance(prompt, str):
        return [{"role": "user", "content": prompt}]
    if not prompt or not all(isinstance(each, Mapping) and {"role", "content"} <= each.keys() for each in prompt):
        raise TypeError('A prompt is text, or a list of messages such as {"role": "user", "content": "..."}.')
    return [dict(each) for each in prompt]
