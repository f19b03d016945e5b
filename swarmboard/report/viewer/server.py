"""Serve the viewer to this machine only, because its traces contain prompts."""

from collections.abc import Iterable, Iterator
from functools import partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Lock
from typing import Any, cast
from urllib.parse import urlsplit

from swarmboard.harness.errors import BadInput
from swarmboard.harness.util.files import write_atomically
from swarmboard.report.publish import File, publish
from swarmboard.report.viewer.site import Deferred

LOOPBACK = "127.0.0.1"


class Server(ThreadingHTTPServer):
    """A server for the folder `site` on the loopback address. Port 0 picks a free port."""

    def __init__(self, site: Path, port: int) -> None:
        self._site, self._deferred, self._lock = site, dict[str, Deferred](), Lock()
        try:
            super().__init__((LOOPBACK, port), partial(_Handler, directory=str(site)))
        except OSError as error:
            raise BadInput(f"--port {port} cannot be used: {error.strerror}.") from error

    def offer(self, files: Iterable[File]) -> None:
        """Write the viewer's files into the folder. A deferred one is written when a browser first asks for it."""

        def ready() -> Iterator[File]:
            for path, content in files:
                if callable(content):
                    self._deferred[path] = content
                else:
                    yield path, content

        publish(ready(), ["html"], self._site)

    def prepare(self, path: str) -> None:
        """Write the file at `path`, if it has been deferred."""
        if path in self._deferred:
            with self._lock:
                if not (self._site / path).exists():
                    write_atomically(self._site / path, self._deferred[path]())


class _Handler(SimpleHTTPRequestHandler):
    """A quiet file handler that answers only requests addressed to this machine."""

    def send_head(self) -> Any:
        # Another site could point a name of its own at this address, and then read the pages.
        if urlsplit(f"//{self.headers.get('Host', '')}").hostname not in (LOOPBACK, "localhost"):
            return self.send_error(HTTPStatus.FORBIDDEN)
        cast(Server, self.server).prepare(urlsplit(self.path).path.lstrip("/"))
        return super().send_head()

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-store")  # the next server on this port may have other runs
        super().end_headers()

    def log_message(self, format: str, *arguments: Any) -> None:
        pass
