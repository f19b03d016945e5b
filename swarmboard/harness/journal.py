"""Append-only JSON lines, plain or gzipped, that survive being cut off at any byte."""

import gzip
import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from swarmboard.harness.errors import BadInput


class _Torn(Exception):
    """The writer was killed."""


def _open(path: Path, mode: str) -> BufferedIOBase:
    if path.suffix == ".gz":
        return gzip.GzipFile(path, mode, compresslevel=6, mtime=0)
    return path.open("rb") if mode == "rb" else path.open("ab")


def _whole_lines(path: Path) -> Iterator[bytes]:
    if not path.exists():
        return
    with _open(path, "rb") as file:
        try:
            for line in file:
                if not line.endswith(b"\n"):
                    raise _Torn
                yield line
        except (EOFError, gzip.BadGzipFile) as error:
            raise _Torn from error
        except zlib.error as error:
            raise BadInput(f"{path} is damaged: {error}. Restore it, or delete its run folder.") from error


def read_journal(path: Path) -> Iterator[dict[str, Any]]:
    """Every whole entry. A torn last one was never finished, so it is left out."""
    with suppress(_Torn):
        for number, line in enumerate(_whole_lines(path), 1):
            try:
                if line.strip():
                    yield json.loads(line)
            except ValueError as error:
                raise BadInput(f"{path}, line {number}: not JSON. Delete that line to have it made again.") from error


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: BufferedIOBase | None = None

    def append(self, entry: Mapping[str, Any]) -> None:
        if self._file is None:
            self._drop_torn_end()
            self._file = _open(self._path, "ab")
        self._file.write(json.dumps(entry, default=str).encode() + b"\n")
        self._file.flush()

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _drop_torn_end(self) -> None:
        try:
            for _ in _whole_lines(self._path):
                pass
        except _Torn:
            draft = self._path.with_name(f".mended.{self._path.name}")
            draft.unlink(missing_ok=True)
            with _open(draft, "ab") as file, suppress(_Torn):
                file.writelines(_whole_lines(self._path))
            draft.replace(self._path)
