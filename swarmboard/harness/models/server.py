"""The client for OpenAI-compatible servers, on plain aiohttp: the official SDK is several times slower."""

import asyncio
import json
import random
import time
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from swarmboard.harness.errors import BadInput, Incomplete, Unanswered
from swarmboard.harness.models.requests import Completion, Request
from swarmboard.harness.models.responses import KEY_VARIABLE, Refusal, Retry, read_completion

ATTEMPTS = 8
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 8.0
CONNECT_TIMEOUT = 10
GIVEN_UP_WHEN_DOWN = 3
"""After so many requests in a row ran out of attempts, the other items are not put through the same."""


def _session(url: str, key: str | None, timeout: float) -> aiohttp.ClientSession:
    # HTTPS_PROXY is for reaching a vendor from a cluster. A plain-HTTP server is the user's own, and is never proxied.
    proxied = url.startswith("https:") and not proxy_bypass(urlsplit(url).netloc)
    return aiohttp.ClientSession(
        proxy=getproxies().get("https") if proxied else None,
        headers={"Authorization": f"Bearer {key}"} if key else None,
        timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=CONNECT_TIMEOUT),
        connector=aiohttp.TCPConnector(limit=0),  # the dispatcher holds the limit
    )


async def list_models(url: str, key: str | None, variable: str) -> list[dict[str, Any]]:
    """What `/models` lists; nothing if the server has no such page."""
    for attempt in range(ATTEMPTS):
        try:
            async with _session(url, key, 2 * CONNECT_TIMEOUT) as session, session.get(f"{url}/models") as response:
                status, body = response.status, await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise BadInput(f"No server answers at {url} ({str(error) or 'timed out'}). Check --base-url.") from error
        if status in (401, 403):
            raise BadInput(f"The server at {url} refuses the key (HTTP {status}). Check {variable}.")
        if status not in (429, 502, 503, 504):
            break
        await asyncio.sleep(_pause(attempt))
    else:
        raise Incomplete(f"The server at {url} is not ready (HTTP {status}).")
    try:
        return [model for model in json.loads(body)["data"] if isinstance(model["id"], str)]
    except (ValueError, KeyError, TypeError):
        return []


class ServerEngine:
    def __init__(
        self, urls: Sequence[str], model: str, key: str | None, timeout: float, variable: str = KEY_VARIABLE
    ) -> None:
        self._model = model
        self._variable = variable
        self._key = key
        self._timeout = timeout
        self._load = dict.fromkeys(urls, 0)
        self._limit_field = "max_tokens"  # the only name that Ollama reads; OpenAI's newer models refuse it
        self._given_up = 0
        self._sessions: dict[str, aiohttp.ClientSession] = {}

    async def complete(self, request: Request) -> Completion:
        failed_url = None
        for attempt in range(ATTEMPTS):
            url = min(self._load, key=lambda url: (url == failed_url, self._load[url]))
            try:
                completion = await self._post(url, request)
            except Retry as retry:
                failed_url, cause = url, self._without_key(f"{url}: {retry}")
                if attempt + 1 < ATTEMPTS:
                    await asyncio.sleep(max(retry.after, _pause(attempt)))
            except Refusal as refusal:
                message = f"The server at {url} {refusal}".replace(KEY_VARIABLE, self._variable)
                raise refusal.kind(self._without_key(message)) from None
            else:
                self._given_up = 0
                return completion
        self._given_up += 1
        kind = Unanswered if self._given_up < GIVEN_UP_WHEN_DOWN else Incomplete
        raise kind(f"A request failed {ATTEMPTS} times, last at {cause}")

    async def _post(self, url: str, request: Request) -> Completion:
        if url not in self._sessions:
            self._sessions[url] = _session(url, self._key, self._timeout)
        body, began = self._body(request), time.perf_counter()
        self._load[url] += 1
        try:
            async with self._sessions[url].post(f"{url}/chat/completions", json=body) as response:
                content = await response.read()
            seconds = time.perf_counter() - began
            return read_completion(response.status, response.headers, content, seconds, request.max_tokens)
        except TimeoutError as error:
            raise Retry(f"no reply within {self._timeout:g} s; --timeout allows longer.") from error
        except aiohttp.ClientError as error:
            raise Retry(f"{error}.") from error
        except Refusal as refusal:
            if "max_tokens" not in body or not refusal.rejects("max_tokens"):
                raise
            self._limit_field = "max_completion_tokens"
            return await self._post(url, request)
        finally:
            self._load[url] -= 1

    def _body(self, request: Request) -> Mapping[str, Any]:
        body = {
            "model": self._model,
            "messages": request.messages,
            "temperature": request.temperature,
            self._limit_field: request.max_tokens,
            "stop": request.stop or None,
            "seed": request.seed,
            **request.extra,
        }
        return {name: value for name, value in body.items() if value is not None}

    def _without_key(self, message: str) -> str:
        return message.replace(self._key, "[key]") if self._key else message

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()


def _pause(attempt: int) -> float:
    return min(FIRST_PAUSE * 2.0**attempt, LONGEST_PAUSE) * random.uniform(0.5, 1)
