"""Model-written Python in a child process with limits, under bubblewrap where that works."""

import asyncio
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

from swarmboard.harness.errors import Incomplete, say

CHILD = Path(__file__).with_name("sandbox_child.py")
PYTHON = Path(sys.executable).resolve()
MEMORY_BYTES = 2 * 2**30
FILE_BYTES = 16 * 2**20
WALL_FACTOR = 5
"""The limit is on CPU time, which a loaded machine does not use up. This much more wall time ends a sleeper."""
ENVIRONMENT = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "OPENBLAS_NUM_THREADS": "1"}

Errors = list[str | None]


class Sandbox:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._threads = ThreadPoolExecutor(min(os.cpu_count() or 1, 32), "sandbox")
        self._submit = lru_cache(maxsize=4096)(self._submit_anew)  # a swarm checks the same draft many times

    async def run(self, steps: Sequence[str]) -> Errors:
        """Run these pieces of code in one namespace. For each: None if it ran to its end, else what went wrong."""
        return await asyncio.shield(asyncio.wrap_future(self._submit(tuple(steps))))

    def _submit_anew(self, steps: tuple[str, ...]) -> Future[Errors]:
        return self._threads.submit(lambda: _execute(steps, self._seconds, isolated=probe()[0])[0])


@cache
def probe() -> tuple[bool, str]:
    """Whether bubblewrap works here, and a description of what is enforced."""
    isolated, unenforced = False, []
    if shutil.which("bwrap"):
        with suppress(Incomplete):  # containers often forbid the namespaces that it needs
            isolated, unenforced = True, _execute((), 10, isolated=True)[1]
    if not isolated:
        unenforced = _execute((), 10, isolated=False)[1]
        say(
            "Warning: bubblewrap is missing or may not run here, so model-written code can reach your files and the "
            "network. On Linux, install the `bubblewrap` package."
        )
    if unenforced:
        say(f"Warning: this system does not enforce the sandbox's limit on {' or '.join(unenforced)}.")
    return isolated, ", ".join(["bubblewrap" if isolated else "limits only", *(f"no {n} limit" for n in unenforced)])


def _execute(steps: Sequence[str], seconds: float, *, isolated: bool) -> tuple[Errors, list[str]]:
    # Only lines with this token count, so neither an early exit nor a printed verdict passes.
    token = secrets.token_hex()
    limits = {"seconds": seconds, "memory": MEMORY_BYTES, "file": FILE_BYTES}
    job = json.dumps({"token": token, "steps": steps, "packages": [str(path) for path in _packages()], **limits})
    command = [*(_bubblewrap() if isolated else ()), str(PYTHON), "-S", "-P", "-B", str(CHILD)]
    # A file, not a pipe: a forked child that keeps it open cannot make us wait.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, tempfile.TemporaryFile() as output:
        try:
            child = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=scratch,
                env=ENVIRONMENT | {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
                start_new_session=True,
            )
        except OSError as error:
            raise Incomplete(f"The sandbox could not start: {error}.") from error
        with suppress(subprocess.TimeoutExpired):
            child.communicate(job.encode(), timeout=seconds * WALL_FACTOR)
        timed_out = child.returncode in (None, -signal.SIGPROF, 128 + signal.SIGPROF)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        output.seek(0)
        text = output.read(2**20).decode(errors="replace")

    reports = []
    for line in text.splitlines():
        with suppress(ValueError):
            reports += [json.loads(line.removeprefix(token))] if line.startswith(token) else []
    if not reports:
        raise Incomplete(f"The sandbox could not start: {text.strip()[-300:] or 'it gave no sign of life'}.")
    unenforced, *errors = reports
    ending = "it ran out of time" if timed_out else "the program exited early"
    return (errors + [ending] * len(steps))[: len(steps)], unenforced


@cache
def _packages() -> list[Path]:
    """NumPy alone, which the official evaluator has too. Other installed packages would make verdicts vary."""
    spec = find_spec("numpy")
    numpy = Path(spec.origin).parent if spec and spec.origin else None
    return [path for path in (numpy, numpy.with_name("numpy.libs")) if path.is_dir()] if numpy else []


@cache
def _bubblewrap() -> list[str]:
    command = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    command += ["--proc", "/proc", "--dev", "/dev", "--size", str(4 * FILE_BYTES), "--tmpfs", "/tmp"]
    prefix = Path(sys.base_prefix)
    for path in ("/usr", "/lib", "/lib64", "/etc/ld.so.cache", prefix / "lib", prefix / "lib64", PYTHON):
        command += ["--ro-bind-try", str(path), str(path)]
    for installed in prefix.glob("lib/python*/*-packages"):  # the human-eval package holds the answers
        command += ["--tmpfs", str(installed)]
    for path in (CHILD, *_packages()):
        command += ["--ro-bind", str(path), str(path)]
    return [*command, "--remount-ro", "/", "--chdir", "/tmp"]
