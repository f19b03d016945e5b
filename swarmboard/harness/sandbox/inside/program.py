"""The program's process: it takes on the limits, runs each step, and notes how each ended."""

import builtins
import json
import mmap
import os
import random
import resource
import signal
import socket
import sys
import typing  # noqa: F401  # most programs import it, and here that is paid for once
from types import ModuleType

from . import linux, usage, wire


def confine(supervisor: socket.socket, seconds: float) -> None:
    """Sends the supervisor the names of the limits that this system refuses, and the filter's descriptor."""
    os.setpgid(0, 0)
    linux.prctl(linux.DUMPABLE, 1)
    linux.prctl(linux.PDEATHSIG, signal.SIGKILL)
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):  # the program's output is discarded, however much there is
        os.dup2(nowhere, stream)
    refused = json.dumps(_set_limits(seconds)).encode()
    if (listener := linux.install_filter()) is None:
        supervisor.send(refused)
    else:
        socket.send_fds(supervisor, [refused], [listener])
    os.closerange(3, 64)


def run(steps: list[str], seconds: float, slots: mmap.mmap) -> None:
    """The slots are memory shared with the supervisor. No descriptor leads to them, so no output is a verdict."""
    random.seed(0)  # some tests draw their inputs, and a verdict must repeat
    module = sys.modules["solution"] = ModuleType("solution")  # pickle and dataclasses look a module up
    namespace = vars(module)

    # The program may rebind any global or builtin, so from here on only locals are used.
    pristine, slot, passed, failed = dict(vars(builtins)), wire.SLOT, wire.PASSED, wire.FAILED
    execute, translate, kind, size, ordinary = exec, compile, type, len, Exception
    getpid, process = os.getpid, os.getpid()
    signal.setitimer(signal.ITIMER_PROF, seconds)
    for number, step in enumerate(steps):
        try:
            execute(translate(step, "solution.py", "exec"), namespace)
            outcome, text = passed, b""
        except ordinary as raised:
            outcome, text = failed, f"{kind(raised).__name__}: {raised}"[:300].encode(errors="replace")
        if getpid() != process:  # a fork of the program's has no say
            return
        start = number * slot
        slots[start + 1 : start + 1 + size(text)] = text
        slots[start] = outcome
        namespace["__builtins__"] = pristine.copy()  # so that the tests' `abs` is not the program's


def _set_limits(seconds: float) -> list[str]:
    refused = []
    for name, limit, value in (
        ("memory", resource.RLIMIT_AS, usage.MEMORY_BYTES),
        ("file size", resource.RLIMIT_FSIZE, usage.FILE_BYTES),
        ("CPU time", resource.RLIMIT_CPU, int(seconds) + 2),  # in case the supervisor is gone
        ("core dump", resource.RLIMIT_CORE, 0),
    ):
        ceiling = resource.getrlimit(limit)[1]
        value = value if ceiling == resource.RLIM_INFINITY else min(value, ceiling)
        try:
            resource.setrlimit(limit, (value, value))
        except (ValueError, OSError):
            refused.append(name)
    return refused
