"""An OpenAI-compatible test server on this machine, which runs in its own process and keeps statistics.

It answers a limited number of requests at once (its slots), each after a fixed delay. It speaks HTTP on bare streams,
because with a web framework it would be as slow as the fastest client that it measures.
"""

import asyncio
import json
import math
import re
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.prefix_cache import CHARACTERS_PER_TOKEN, PrefixCache, as_text, blocks_of
from tests.support.capable import served

MODEL = "scripted"
SCRIPTS = {"constant": lambda body: "Answer: 1", "capable": served}
CACHE_TOKENS = [16_000, 64_000, math.inf]
"""The sizes of the prefix caches that a server can keep side by side, so that one run measures them all."""
LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"


@dataclass
class Statistics:
    """What the server has measured about its requests."""

    requests: int = 0
    busy_seconds: float = 0
    """Seconds spent on requests, summed over all slots."""
    first_request: float = 0
    last_reply: float = 0
    prompt_tokens: int = 0
    reused_tokens: list = field(default_factory=lambda: [0] * len(CACHE_TOKENS))
    """For each of `CACHE_TOKENS`, the prompt tokens that a cache of that size had. A caching server counts them."""

    @property
    def span(self):
        return self.last_reply - self.first_request


class Service:
    """The server itself, which runs in the child process."""

    def __init__(self, script, delay, slots, caching):
        self._caches = [PrefixCache(tokens) for tokens in CACHE_TOKENS if caching]
        self._script, self._delay, self._slots = script, delay, asyncio.Semaphore(slots)
        self._statistics = Statistics()

    async def converse(self, reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                body = await reader.readexactly(int(length[1]) if (length := LENGTH.search(head)) else 0)
                reply = json.dumps(await self._route(head.split(maxsplit=2)[1], body)).encode()
                writer.write(HEAD % len(reply) + reply)
        writer.close()

    async def _route(self, path, body):
        if path == b"/v1/chat/completions":
            return await self._complete(json.loads(body))
        if path == b"/statistics":
            taken, self._statistics = self._statistics, Statistics()
            return vars(taken)
        return {"data": [{"id": MODEL}]}

    async def _complete(self, body):
        statistics = self._statistics
        statistics.first_request = statistics.first_request or time.monotonic()
        async with self._slots:
            began = time.monotonic()
            completion = self._completion(body)
            if self._caches:
                self._read_through_caches(body["messages"], completion["choices"][0]["message"])
            if self._delay:  # the time that the script takes counts towards the delay
                await asyncio.sleep(began + self._delay - time.monotonic())
            statistics.last_reply = time.monotonic()
        statistics.requests += 1
        statistics.busy_seconds += statistics.last_reply - began
        return completion

    def _read_through_caches(self, messages, reply):
        """Count what each cache has of a prompt. It then keeps the reply too, with which a chat's next turn goes on."""
        prompt = as_text(messages)
        read, whole = blocks_of(prompt), blocks_of(prompt + as_text([reply]))
        self._statistics.prompt_tokens += len(prompt) // CHARACTERS_PER_TOKEN
        for index, cache in enumerate(self._caches):
            self._statistics.reused_tokens[index] += cache.use(read)
            cache.use(whole)

    def _completion(self, body):
        """Build a reply. Its `n` samples share one slot and one delay, which favours the peers that use `n`."""
        texts = [self._script({"seed": index} | body) for index in range(body.get("n") or 1)]
        choices = [
            {"index": index, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
            for index, text in enumerate(texts)
        ]
        read, written = sum(len(each["content"]) for each in body["messages"]) // 4, sum(map(len, texts)) // 4
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        return {
            "id": "0",
            "object": "chat.completion",
            "created": 0,
            "model": MODEL,
            "choices": choices,
            "usage": usage,
        }


@dataclass(frozen=True)
class Server:
    """A benchmark's handle on the server's process."""

    port: int

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    @property
    def flags(self):
        return ["--backbone", MODEL, "--base-url", self.url]

    def take_statistics(self):
        """Return the statistics of the requests since this method was last called."""
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", "/statistics")
            return Statistics(**json.load(connection.getresponse()))


@contextmanager
def serving(script="constant", delay=0, slots=64, caching=False):
    command = [sys.executable, "-m", __name__, script, str(delay), str(slots), str(int(caching))]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE) as process:
        try:
            yield Server(int(process.stdout.readline()))
        finally:
            process.kill()


async def main(script, delay, slots, caching):
    service = Service(SCRIPTS[script], float(delay), int(slots), int(caching))
    listener = await asyncio.start_server(service.converse, "127.0.0.1", 0, backlog=1024)
    print(listener.sockets[0].getsockname()[1], flush=True)
    await listener.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
