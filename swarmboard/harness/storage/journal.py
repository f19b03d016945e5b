"""Append-only JSON Lines files, plain or gzipped, that stay readable if writing is cut off at any byte.

A gzipped journal may go on in further parts: `tape.jsonl.gz`, `tape.2.jsonl.gz` and so on. A new part is begun when the
last is full, or was cut off. So no file is too large to commit, and none has to be repaired before it can be resumed.
"""

import gzip
import json
import mmap
import os
import re
import shutil
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from io import BytesIO, FileIO
from pathlib import Path
from typing import Any

from swarmboard.harness.errors import BadInput
from swarmboard.harness.util.files import writing

LINE_LIMIT_MB = 256
"""The maximum length of a line."""
ZEROS = bytes(16)
"""A gzip file that ends with these bytes was cut off by a crash of the machine."""
GZIP_WBITS = 31
"""The value of zlib's `wbits` that selects the gzip format."""
COMPRESSION_LEVEL = 6
PART_BYTES = 45_000_000
"""A part is full at this size. GitHub warns of files over 50 MB, and refuses those over 100 MB."""
CLOSED = re.compile(rb"\0\0\xff\xff\x03\0.{8}", re.DOTALL)
"""The last 14 bytes of a part that was closed: the end of its last line, an empty last block, and gzip's trailer."""

_encode = json.JSONEncoder(default=str).encode


class _Truncated(Exception):
    """The file ends in the middle of a line, because its writer was interrupted."""


def parts_of(path: Path) -> list[Path]:
    """Return the files that a journal consists of, in order."""
    stem, _, ending = path.name.partition(".")
    further = path.parent.glob(f"{stem}.*.{ending}") if path.suffix == ".gz" else ()
    return [path] * path.exists() + sorted((each for each in further if _number(each) > 1), key=_number)


def _number(part: Path) -> int:
    return int(number) if (number := part.name.split(".")[1]).isdecimal() else 1


def _ending(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - size, 0))
        return file.read()


def _whole_lines(path: Path) -> Iterator[bytes]:
    """Yield the complete lines of a file. Then raise `_Truncated` if a partial line follows them."""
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
    crashed = _ending(path, len(ZEROS)) == ZEROS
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
    """Yield each complete entry of a journal. A partial last line is ignored, and a missing file has no entries."""
    for part in parts_of(path):
        yield from read_part(part)


def read_part(path: Path) -> Iterator[dict[str, Any]]:
    """Yield each complete entry of one of a journal's files."""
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

    @property
    def is_full(self) -> bool:
        return bool(self._compressor) and not self._fault and self._file.tell() >= PART_BYTES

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
        """Write one entry at once. However large the journal is, the first call reads only its very end."""
        with writing(self._path):
            if self._writer and self._writer.is_full:
                self._writer.close()
                self._writer = None
            if self._writer is None:
                self._writer = _Writer(
                    self._open_part() if self._path.suffix == ".gz" else self._without_partial_line()
                )
            self._writer.write(_encode(entry).encode() + b"\n")

    def close(self) -> None:
        if self._writer:
            with writing(self._path):
                self._writer.close()

    def _open_part(self) -> Path:
        """Return the last part if it can take more, and otherwise the name of the next."""
        *_, last = parts_of(self._path) or [self._path]
        size = last.stat().st_size if last.exists() else 0
        if not size or (size < PART_BYTES and CLOSED.fullmatch(_ending(last, 14))):
            return last
        return self._path.with_name(self._path.name.replace(".", f".{_number(last) + 1}.", 1))

    def _without_partial_line(self) -> Path:
        if self._path.exists() and _ending(self._path, 1) not in (b"", b"\n"):
            with self._path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                end = content.rfind(b"\n") + 1
            os.truncate(self._path, end)
        return self._path


def copy_journal(path: Path, folder: Path) -> None:
    """Copy all the parts of a journal into another folder."""
    for part in parts_of(path):
        shutil.copyfile(part, folder / part.name)
