"""Starting one sandbox and talking to it: a supervisor process, and a socket that carries jobs and reports."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import psutil

from swarmboard.harness.errors import Incomplete
from swarmboard.harness.sandbox import bubblewrap
from swarmboard.harness.sandbox.inside import wire

PYTHON = Path(sys.executable).resolve()
BOOT = "import sys; sys.path.append(sys.argv.pop(1)); from inside.supervisor import main; main()"
"""The code that starts the supervisor. Its first argument is the folder with the allowed packages."""
LIBRARIES = ("numpy", "scipy", "sympy", "mpmath")
"""The installed packages that a program can import. SymPy needs mpmath."""
ENVIRONMENT = {
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",  # otherwise each thread reserves 64 MB of the memory limit
}
"""The environment variables that every sandbox gets."""


class NoReport(Incomplete):
    """The supervisor exited without reporting a result.

    Args:
        code: Its exit code.
        output: What it printed, whose last line is taken as the reason.
    """

    def __init__(self, code: int, output: str) -> None:
        self.args = code, output  # so that it can be pickled
        self.killed = not 0 <= code < 128
        self.reason = output.strip().rpartition("\n")[2][-300:].rstrip(".") or "it exited without any output"

    def __str__(self) -> str:
        return "The sandbox was killed." if self.killed else f"The sandbox could not start: {self.reason}."


class SandboxProcess:
    """A running sandbox, which executes one program at a time.

    Args:
        isolated: Whether to run it inside bubblewrap. If not, only the resource limits apply.
    """

    def __init__(self, *, isolated: bool) -> None:
        with ExitStack() as self._resources:
            command = [str(PYTHON), "-S", "-P", "-B", "-c", BOOT]
            if isolated:
                folder, bwrap = None, shutil.which("bwrap") or "bwrap"
                command = [*bubblewrap.command(bwrap, PYTHON, _packages()), *command, bubblewrap.LIBRARY]
            else:
                folder = tempfile.mkdtemp(prefix="swarmboard-")
                self._resources.callback(_remove, folder)
                command += [str(_link_packages(Path(folder, ".packages"))), folder]
            inherited = {name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"}
            self.connection, theirs = socket.socketpair()  # unlike a pipe, it cannot be opened again through /proc
            self._resources.enter_context(self.connection)
            with theirs:
                self.process = subprocess.Popen(
                    command,
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=theirs.fileno(),
                    cwd=folder or "/",
                    env=ENVIRONMENT | inherited | {"TMPDIR": folder or "/tmp"},
                    start_new_session=True,
                )
            self._resources = self._resources.pop_all()

    def exchange(self, job: bytes, size: int, timeout: float) -> bytes:
        """Send a job and return its report of `size` bytes. Raise `Incomplete` after `timeout` seconds of silence."""
        self.connection.settimeout(timeout)
        with suppress(ConnectionError):  # it has ended, and its output says why
            self.connection.sendall(job)
        self.connection.settimeout(1)  # wait in short steps, so that suspending the job uses up only one
        output = b""
        while len(report := output.partition(wire.MARK)[2]) < size:
            try:
                more = self.connection.recv(2**16)
            except TimeoutError:
                if (timeout := timeout - 1) < 0:
                    raise Incomplete("The sandbox stopped answering.") from None
                continue
            except ConnectionError:
                more = b""
            if not more:
                raise NoReport(self.process.wait(), output.decode(errors="replace"))
            output += more
        return report

    def close(self) -> None:
        """Stop the supervisor and everything that it started, and remove the scratch folder."""
        with self._resources:
            with suppress(OSError, subprocess.TimeoutExpired):
                self.connection.shutdown(socket.SHUT_RDWR)
                self.process.wait(2)
            if self.process.poll() != 0:
                _kill_session(self.process.pid)
                self.process.wait()


def _kill_session(session: int) -> None:
    """Kill the processes that a failed supervisor has left in its session."""
    for process in filter(None, psutil.pids()):
        with suppress(OSError):
            if os.getsid(process) == session:
                os.killpg(os.getpgid(process), signal.SIGKILL)


def _remove(folder: str) -> None:
    with suppress(RecursionError):  # a program can nest folders deeper than rmtree goes
        shutil.rmtree(folder, ignore_errors=True)


def _link_packages(library: Path) -> Path:
    """Make a folder with links to the allowed packages, for a sandbox without bubblewrap."""
    library.mkdir()
    for package in _packages():
        (library / package.name).symlink_to(package)
    return library


@cache
def _packages() -> list[Path]:
    """List the packages that can be imported in a sandbox: the supervisor's, and `LIBRARIES`.

    Models expect to find these, and the official evaluators of code benchmarks run where they are installed.
    Any other installed package would make results vary between machines.
    """
    paths = [Path(wire.__file__).parent]
    for name in LIBRARIES:
        if (spec := find_spec(name)) and spec.origin:
            paths += [package := Path(spec.origin).parent, package.with_name(f"{name}.libs")]
    return [path for path in paths if path.is_dir()]
