"""Asking `math-verify` whether two formulas are equal, in worker processes, so that the event loop never waits."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path

from swarmboard.harness.errors import Incomplete
from swarmboard.harness.sandbox import cores

SECONDS = 5
"""The processor time that one comparison may take."""
MOST_WORKERS = 8

_own = threading.local()
"""Each thread of the pool has one worker process."""


async def verified(label: str, answer: str) -> bool | None:
    """Return whether an answer equals a label, or None if that cannot be decided within the time limit."""
    return await asyncio.wrap_future(_pool(os.getpid()).submit(_ask, label, answer, SECONDS))


def library_version() -> str:
    return metadata.version("math-verify")


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return the threads that wait for the workers. A fork of this process needs its own."""
    return ThreadPoolExecutor(min(cores(), MOST_WORKERS), "math-verify")


@lru_cache(maxsize=2**16)
def _ask(label: str, answer: str, seconds: float) -> bool | None:
    if not hasattr(_own, "worker") or _own.worker.poll() is not None:
        _own.worker = _start()
    worker = _own.worker
    with suppress(BrokenPipeError):
        worker.stdin.write(f"{json.dumps([label, answer, seconds])}\n".encode())
    if verdict := worker.stdout.readline():
        return bool(json.loads(verdict))
    worker.communicate()
    if worker.returncode in (-signal.SIGPROF, -signal.SIGSEGV):  # the formula was too large or too deep for it
        return None
    raise Incomplete(
        f"The process that runs math-verify ended with code {worker.returncode}. "
        'To see whether the library is installed whole, run: python -c "import math_verify"'
    )


def _start() -> subprocess.Popen[bytes]:
    """Start a worker. It ends when this process does, because its input then closes."""
    return subprocess.Popen(
        [sys.executable, "-P", str(Path(__file__).with_name("worker.py"))],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,  # Ctrl-C is for the harness alone
    )
