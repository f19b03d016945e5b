"""Append-only JSON Lines files, plain or gzipped, that stay readable if writing is cut off at any byte."""

import gzip
import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import BytesIO, FileIO
from pathlib import Path
from typing import Any

from swarmboard.harness.errors import BadInput
from swarmboard.harness.util.files import drafting, writing

LINE_LIMIT_MB = 256
"""The maximum length of a line."""
ZEROS = bytes(16)
"""A gzip file that ends with these bytes was cut off by a crash of the machine."""
GZIP_WBITS = 31
"""The value of zlib's `wbits` that selects the gzip format."""
COMPRESSION_LEVEL = 6

_encode = json.JSONEncoder(default=str).encode


class _Truncated(Exception):
    """The file ends in the middle of a line, because its writer was interrupted."""


def _whole_lines(path: Path) -> Iterator[bytes]:
    """Yield the complete lines of a file, if it exists. Then raise `_Truncated` if a partial line follows them."""
    if not path.exists():
        return
    with _open_gzip(path) if path.suffix == ".gz" else path.open("rb") as file:
        try:
            while line := file.readline(LINE_LIMIT_MB * 2**20):
                if line.endswith(b"\n"):
                    yield line
                elif len(line) < LINE_LIMIT_MB * 2**20:
                    raise _Truncated
                else:
                    raise BadInput(f"{path} has a line beyond the limit of {LINE_LIMIT_MB} MB.")
        except EOFError as error:
            raise _Truncated from error
        except (zlib.error, gzip.BadGzipFile) as error:
            if repr(b"\x1f") in str(error):  # only the first byte of a header was written
                raise _Truncated from error
            raise BadInput(f"{path} is damaged: {error}. {_remedy(path)}") from error


def _open_gzip(path: Path) -> gzip.GzipFile:
    """Open a gzip file, without the zeros that a crash of the machine may leave in place of its last bytes."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(ZEROS), 0))
        crashed = file.read() == ZEROS
    return gzip.open(BytesIO(path.read_bytes().rstrip(b"\0")) if crashed else path)


def _remedy(path: Path) -> str:
    if path.name.startswith("records") and path.suffix == ".gz":
        return "Restore it from a backup, or delete it and repeat the run to solve its items again."
    if path.suffix == ".gz":
        return (
            "Restore it from a backup, or delete it to go on without its contents. The run's scores are not affected."
        )
    return "Delete that line, then repeat the run to solve its item again."


def read_journal(path: Path) -> Iterator[dict[str, Any]]:
    """Yield each complete entry of a file. A partial last line is ignored, and a missing file has no entries."""
    with suppress(_Truncated):
        for number, line in enumerate(_whole_lines(path), 1):
            if line.isspace():
                continue
            try:
                entry = json.loads(line)
            except (ValueError, RecursionError):
                entry = None
            if not isinstance(entry, dict):
                raise BadInput(f"{path}, line {number}: not a JSON object. {_remedy(path)}")
            yield entry


class _Writer:
    """Appends without buffering. After a failed write it refuses all others, so only the last line can be partial."""

    def __init__(self, path: Path) -> None:
        self._file = FileIO(path, "ab")
        self._compressor = zlib.compressobj(COMPRESSION_LEVEL, wbits=GZIP_WBITS) if path.suffix == ".gz" else None
        self._fault: OSError | None = None

    def write(self, line: bytes) -> None:
        compressor = self._compressor
        self._put(compressor.compress(line) + compressor.flush(zlib.Z_SYNC_FLUSH) if compressor else line)

    def close(self) -> None:
        with self._file:
            if self._compressor and not self._fault:
                self._put(self._compressor.flush())

    def _put(self, data: bytes) -> None:
        if self._fault:
            raise self._fault
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError as error:
            self._fault = error
            raise


class Journal:
    """A JSON Lines file to append to, gzipped if its name ends in `.gz`. It is opened on the first write."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._writer: _Writer | None = None

    def append(self, entry: Mapping[str, Any]) -> None:
        """Write one entry at once. The first call removes any partial line that an interrupted writer left."""
        with writing(self._path):
            if self._writer is None:
                self._drop_partial_line()
                self._writer = _Writer(self._path)
            self._writer.write(_encode(entry).encode() + b"\n")

    def close(self) -> None:
        if self._writer:
            with writing(self._path):
                self._writer.close()

    def _drop_partial_line(self) -> None:
        size = 0
        try:
            for line in _whole_lines(self._path):
                size += len(line)
        except _Truncated:
            if self._path.suffix != ".gz":
                os.truncate(self._path, size)
                return
            with (
                drafting(self._path) as draft,
                gzip.GzipFile("", "wb", COMPRESSION_LEVEL, draft, 0) as file,
                suppress(_Truncated),
            ):
                file.writelines(_whole_lines(self._path))
