"""A scripted OpenAI-compatible server on loopback."""

import asyncio
import threading

from aiohttp import web


def prompt_of(body):
    return body["messages"][-1]["content"]


def error(status, message="no", code=None, **headers):
    return web.json_response({"error": {"message": message, "code": code}}, status=status, headers=headers)


class ScriptedServer:
    """`script(body)` returns the text, or a dict of message fields and `finish_reason`, or a whole response.

    It counts tokens in a way of its own, which no client could guess.
    """

    def __init__(self, script=lambda body: "Answer: 1"):
        self.script = script
        self.models = [{"id": "scripted", "root": "scripted"}]
        self.delay = 0
        self.requests = []
        self.keys = set()
        self.usage = {"prompt_tokens": 0, "completion_tokens": 0}
        self.in_flight = self.most_in_flight = 0
        self._loop = asyncio.new_event_loop()
        app = web.Application()
        app.add_routes([web.get("/v1/models", self._list), web.post("/v1/chat/completions", self._complete)])
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, access_log=None)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._runner.setup(), self._loop).result()
        asyncio.run_coroutine_threadsafe(web.TCPSite(self._runner, "127.0.0.1", 0).start(), self._loop).result()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"

    @property
    def prompts(self):
        return [prompt_of(body) for body in self.requests]

    async def _list(self, request):
        return web.json_response({"data": self.models})

    async def _complete(self, request):
        body = await request.json()
        self.requests.append(body)
        self.keys.add(request.headers.get("Authorization"))
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        await asyncio.sleep(self.delay)
        self.in_flight -= 1
        reply = self.script(body)
        if isinstance(reply, web.Response):
            return reply
        message = {"content": reply} if isinstance(reply, str) else dict(reply)
        usage = {"prompt_tokens": len(prompt_of(body)) // 3 + 7, "completion_tokens": len(str(reply)) // 2 + 1}
        for name, count in usage.items():
            self.usage[name] += count
        choice = {"index": 0, "finish_reason": message.pop("finish_reason", "stop"), "message": message}
        return web.json_response({"choices": [choice], "usage": usage})

    def close(self):
        if not self._loop.is_closed():
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
