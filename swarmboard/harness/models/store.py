"""Completions by key, in SQLite: the reply cache, and the index of a run's tape."""

import json
import socket
import sqlite3
from pathlib import Path

from swarmboard.harness.errors import BadInput
from swarmboard.harness.files import cache_folder
from swarmboard.harness.models.requests import Completion


def cache_file() -> Path:
    # One file per host, because WAL mode cannot be shared over a network file system.
    return cache_folder() / f"replies-{socket.gethostname()}.sqlite"


class Store:
    def __init__(self, path: Path | None = None) -> None:
        """Without a path the store is temporary, and spills to disk so that memory stays bounded."""
        try:
            self._db = sqlite3.connect(path or "", isolation_level=None, timeout=60, check_same_thread=False)
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, completion TEXT NOT NULL)"
            )
        except sqlite3.DatabaseError as error:
            raise BadInput(f"The reply cache {path} cannot be used: {error}. Delete it, or pass --no-cache.") from error

    def get(self, key: str) -> Completion | None:
        row = self._db.execute("SELECT completion FROM replies WHERE key = ?", (key,)).fetchone()
        return Completion(**json.loads(row[0])) if row else None

    def put(self, key: str, completion: Completion) -> None:
        self._db.execute("INSERT OR IGNORE INTO replies VALUES (?, ?)", (key, json.dumps(vars(completion))))

    def close(self) -> None:
        self._db.close()
