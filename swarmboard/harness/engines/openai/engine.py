"""The engine for OpenAI-compatible servers: it balances the load among them, retries, and backs off."""

import asyncio
import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile

from swarmboard.harness.engines.openai.affinity import RecentPrompts, blocks_of
from swarmboard.harness.engines.openai.backoff import ATTEMPTS, Faults, GaveUp, Throttle, pause, with_retries
from swarmboard.harness.engines.openai.faults import Away, Overloaded, RateLimited, Refusal, Rejection, Retry
from swarmboard.harness.engines.openai.fields import Body, Dialect, named, needed
from swarmboard.harness.engines.openai.http import Endpoint, Key, Unreachable
from swarmboard.harness.engines.openai.identity import TIMEOUTS, Served, read_models
from swarmboard.harness.engines.openai.replies import BrokenOff, read_completion
from swarmboard.harness.errors import Outage, Unanswered, hint, say
from swarmboard.harness.models.requests import Completion, Request

SUSTAINED = 3
"""This many failures, of one server in a row or of one request, are no longer put down to chance."""
OUTAGE_FAILURES = 3 * ATTEMPTS
"""The servers count as down only after this many failed attempts with no reply in between."""
OUTAGE_SECONDS = 120
"""The failures must also have lasted this many seconds, unless a request has used up its attempts."""
WARN_SECONDS = 5
"""Seconds for which a server may fail before the user is warned."""
MOST_SHARE = 1.1
"""A server that has seen the beginning of a prompt gets it, unless its load is this many times the mean."""
FIELD_ADVICE = "If a field is at fault, --request NAME=VALUE sets it, and --request NAME=null leaves it out."


@dataclass
class Server:
    """One of a model's servers, with its load and its recent failures."""

    endpoint: Endpoint
    was_down: bool = False
    """Whether it has been down, and so may have come back with another model."""
    load: int = 0
    """The number of requests in flight to it."""
    failures: int = 0
    """The number of attempts that have failed since its last reply."""
    resting_until: float = 0
    """The time until which other servers are preferred."""
    warn_at: float = 0
    """The time after which another failure brings a warning."""
    prompts: RecentPrompts = field(default_factory=RecentPrompts)
    """What it was sent lately, if there are other servers."""

    def failed(self, fault: Retry, how_long: str) -> None:
        """Record a failed attempt, and warn once if the server keeps failing."""
        if not self.failures:
            self.warn_at = time.monotonic() + WARN_SECONDS
        elif time.monotonic() > self.warn_at:
            self.warn_at = math.inf
            say(f"Warning: {self.endpoint.url} keeps failing ({fault}). It is still being tried{how_long}.")
        self.failures += 1
        # Behind a proxy, a restart shows only as a series of errors.
        restarting = self.failures > 2 * SUSTAINED and not isinstance(fault, RateLimited)
        self.was_down |= restarting or isinstance(fault, Unreachable)
        self.rest()

    def rest(self) -> None:
        """If the server keeps failing, avoid it for a while, so that it gets a request only now and then."""
        if self.failures >= SUSTAINED:
            self.resting_until = time.monotonic() + pause(min(self.failures - SUSTAINED, 3))


class ServerEngine:
    """Sends each request to one of a model's servers, and retries it after a temporary fault.

    Args:
        urls: The servers' base URLs.
        served: The model that they must all serve.
        key: The API key to send.
        timeout: Seconds to wait for one reply.
        down: The URLs of the servers that did not answer at the start.
        dialect: How to put requests so that the servers accept them.
        patience: Seconds to wait for servers that have replied before and are now all away.
    """

    def __init__(
        self,
        urls: Sequence[str],
        served: Served,
        key: Key,
        timeout: float,
        down: Collection[str] = (),
        dialect: Dialect | None = None,
        patience: float = 0,
    ) -> None:
        self._servers = [Server(Endpoint(url, key), url in down) for url in urls]
        self._served, self._timeout, self._dialect, self._patience = served, timeout, dialect or Dialect(), patience
        self._key, self._throttle = key, Throttle()
        self._under_way = 0  # requests that are in flight or waiting for a retry
        self._first_tries = 0  # requests in flight that have not failed yet
        self._answered: tuple[Request, float] | None = None  # the latest request to get a reply, and when it was sent
        self._failures, self._failing_since = 0, math.inf  # both are reset by every reply

    async def complete(self, request: Request) -> Completion:
        """Return the reply to a request. It is marked as refused if it is rejected twice while others are answered."""
        try:
            try:
                return await self._send(request)
            except Rejection:
                await self._check_others_are_answered(request)
            try:
                return await self._send(request)
            except Rejection as rejection:
                return Completion(rejection.cause, finish="refused")
        except Refusal as refusal:
            guess = hint(self._served.name, self._served.listed)
            advice = f"{guess} Check --backbone, and that --base-url ends in /v1." if refusal.status == 404 else ""
            if refusal.status in (401, 403) and self._key.variable:
                advice = f"Check {self._key.variable}."
            if isinstance(refusal, Rejection) and (name := named(refusal, needed(request))):
                advice = f"The system needs {name}, so choose a model and a server that support them."
            raise refusal.for_user(advice or FIELD_ADVICE * isinstance(refusal, Rejection)) from None

    async def _check_others_are_answered(self, request: Request) -> None:
        """Raise unless a request that is sent from now on, and differs only in its text, gets a reply."""
        since, control = time.monotonic(), _without_text(request)
        while not (self._answered and self._answered[1] > since and _without_text(self._answered[0]) == control):
            if not self._load:  # no other request is going to tell
                await self._send(control)
                return
            await asyncio.sleep(pause())

    async def _send(self, request: Request) -> Completion:
        """Find a form of the request that the servers accept. Each form gets its own attempts."""
        return await self._dialect.send(request, partial(self._persist, request))

    async def _persist(self, request: Request, body: Body) -> Completion:
        """Post a request's body until it is answered. Its attempts begin anew for as long as the servers are away."""
        self._under_way += 1
        away = False
        try:
            while True:
                try:
                    return await self._retry(request, body)
                except GaveUp as last:
                    # Servers that were away may have come back just after the last attempt, so it gets one more round.
                    was_away, away = away, self._worth_waiting(last.faults[-1]) and await self._all_away(request)
                    if not (away or was_away):
                        raise Unanswered(f"A request failed {ATTEMPTS} times, last {last}.") from None
        finally:
            self._under_way -= 1

    def _worth_waiting(self, fault: Retry) -> bool:
        silence = time.monotonic() - min(self._failing_since, time.monotonic())
        return bool(self._answered) and isinstance(fault, Away) and silence < self._patience

    async def _all_away(self, request: Request) -> bool:
        """Whether a request that keeps failing would fail with any prompt, and not just with its own."""
        if self._failures >= SUSTAINED:
            try:
                control = _without_text(request)
                await self._dialect.send(control, partial(self._ask, self._choose(control), control, first=False))
            except Retry as fault:
                return isinstance(fault, Away)
        return False

    async def _retry(self, request: Request, body: Body) -> Completion:
        """Give a request its attempts. A retry goes to another server, if there is one."""
        server: Server | None = None
        answered, silent_attempts = self._answered, 0

        async def attempt(faults: Faults) -> Completion:
            nonlocal server
            async with self._throttle:
                server = self._choose(request, but=server)
                try:
                    return await self._ask(server, request, body, first=not faults)
                except Retry as fault:
                    self._give_up_if_down(fault, attempts=len(faults) + 1)
                    if isinstance(fault, Overloaded):
                        await self._ease_off(1 + sum(isinstance(each, Overloaded) for each in faults))
                    raise

        def delay(faults: Faults) -> float:
            # The pause keeps doubling only while no other request gets through either.
            nonlocal answered, silent_attempts
            answered, silent_attempts = self._answered, silent_attempts + 1 if self._answered is answered else 0
            seconds = pause(max(silent_attempts - 1, min(len(faults) // SUSTAINED, 2)))
            return 2 * seconds if isinstance(faults[-1], RateLimited) else seconds

        return await with_retries(attempt, delay)

    def _give_up_if_down(self, fault: Retry, attempts: int) -> None:
        """Raise `Outage` after long failure. A first attempt in flight prevents it, as its reply may just be long."""
        # Replies that break off are paid for, so they get fewer attempts until one request has been answered.
        most = SUSTAINED if isinstance(fault, BrokenOff) and not self._answered else ATTEMPTS
        long_enough = attempts >= most or time.monotonic() > self._failing_since + OUTAGE_SECONDS
        if self._failures >= OUTAGE_FAILURES and long_enough and not (self._first_tries or self._worth_waiting(fault)):
            raise Outage(f"{self._failures} attempts in a row failed, the last {fault}.")

    def _choose(self, request: Request, but: Server | None = None) -> Server:
        """Choose the working, uncrowded server that has seen most of the prompt. If several tie, choose the idlest.

        The server `but` is chosen only if all the others keep failing.
        """
        now, blocks = time.monotonic(), blocks_of(request.text) if len(self._servers) > 1 else []
        crowded = MOST_SHARE * (self._load + 1) / len(self._servers)

        def drawbacks(server: Server) -> tuple[int, ...]:
            seen = server.prompts.shared_with(blocks) if server.load < crowded else -1
            return server.resting_until > now, server is but, -seen, server.load

        server = min(self._servers, key=drawbacks)
        server.prompts.add(blocks)
        server.rest()
        return server

    @property
    def _load(self) -> int:
        return sum(server.load for server in self._servers)

    async def _ease_off(self, overloads: int) -> None:
        """Slow down after an overload. `overloads` counts those that this request has met, including this one."""
        if overloads % SUSTAINED == 0:
            self._throttle.narrow(self._under_way, self._load)
        if self._load:  # hold the slot for a moment, or each waiting request would take it and be turned away too
            await asyncio.sleep(pause())

    async def _ask(self, server: Server, request: Request, body: Body, *, first: bool) -> Completion:
        """Send a request to a server, and keep the counts of load, failures and replies."""
        server.load += 1
        self._first_tries += first
        sent = time.monotonic()
        try:
            if server.was_down:
                await self._check_model(server)
            body = {"model": self._served.name} | body
            completion = read_completion(
                await server.endpoint.exchange("chat/completions", body, self._timeout), request
            )
        except Retry as fault:
            how_long = f", for up to {self._patience / 60:g} minutes (--wait-for-server)"
            server.failed(fault, how_long if self._worth_waiting(fault) else "")
            self._failures, self._failing_since = self._failures + 1, min(self._failing_since, time.monotonic())
            fault.args = (f"at {server.endpoint.url}: {fault}",)
            raise
        except Refusal as refusal:
            refusal.url = server.endpoint.url
            raise
        finally:
            server.load -= 1
            self._first_tries -= first
        server.resting_until = server.failures = self._failures = 0
        self._failing_since, self._answered = math.inf, (request, sent)
        self._throttle.widen()
        return completion

    async def _check_model(self, server: Server) -> None:
        """Check that a server that has been down still serves the same model."""
        if self._served.id:
            models = read_models(await server.endpoint.exchange("models", None, TIMEOUTS[-1]))
            if not models:
                raise Away("it lists no model yet")
            if (now := Served.among(models, self._served.name)) != self._served:
                raise Refusal(f"now serves {now}, in place of {self._served}.")
        server.was_down = False

    async def aclose(self) -> None:
        for server in self._servers:
            await server.endpoint.aclose()


def _without_text(request: Request) -> Request:
    """Return a request with the same roles and fields, and a prompt to which no server can object."""
    before_tools = takewhile(lambda message: not message.get("tool_calls"), request.messages)
    messages = tuple({"role": message["role"], "content": "Reply with OK."} for message in before_tools)
    return replace(request, messages=messages, seed=request.seed and 1)
