"""Running a program in the sandbox for what it prints, and not for whether its tests pass."""

import json
import zlib
from base64 import b64decode
from dataclasses import dataclass
from functools import lru_cache

from swarmboard.harness.sandbox.levels import REQUIRED, require
from swarmboard.harness.sandbox.pool import Sandbox

MOST_OUTPUT = 4000
"""The most bytes of a program's output that are kept. A longer one keeps its start and its end."""
PIECE, PIECES = 280, 30
"""The characters in each piece of a program's encoded output, and the number of pieces.

A sandbox reports only a short error for each step, so each piece comes back as the error of a further step.
"""

RUN = """
def _run(code, most):
    import ast, base64, io, json, sys, time, traceback, types, zlib

    class Output(io.RawIOBase):
        start = end = b""
        size = 0

        def writable(self):
            return True

        def write(self, data):
            room = most // 2 - len(self.start)
            self.start += data[:room]
            self.end = (self.end + data[room:])[-most // 2 :]
            self.size += len(data)
            return len(data)

    output = Output()
    sys.stdout = sys.stderr = io.TextIOWrapper(output, "utf-8", "replace", write_through=True)
    sys.argv, sys.modules["__main__"] = ["<code>"], types.ModuleType("__main__")  # unittest and pickle look there
    namespace, error, began = vars(sys.modules["__main__"]), None, time.monotonic()
    try:
        tree = ast.parse(code, "<code>")
        last = tree.body.pop().value if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, "<code>", "exec"), namespace)
        if last and (value := eval(compile(ast.Expression(last), "<code>", "eval"), namespace)) is not None:
            print(repr(value))
    except BaseException as raised:
        lines = [n for frame, n in traceback.walk_tb(raised.__traceback__) if frame.f_code.co_filename == "<code>"]
        if not isinstance(raised, SystemExit) or raised.code:
            error = f"{type(raised).__name__}: {raised}"[:300] + (f" (line {lines[-1]})" if lines else "")
    if not sys.stdout.closed:
        sys.stdout.flush()
    gap = b"\\n[%d bytes left out]\\n" % (output.size - most) if output.size > most else b""
    summary = json.dumps([error, time.monotonic() - began], ensure_ascii=False).encode(errors="replace")
    return base64.b64encode(zlib.compress(b"%b\\n%b" % (summary, output.start + gap + output.end))).decode()
"""


@dataclass(frozen=True)
class Printed:
    """The result of `Model.run_python`."""

    stdout: str
    """What the program printed, followed by the value of its last line if that is an expression."""
    error: str | None
    """The exception or limit that ended it, or None if it ran to its end."""

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.stdout.rstrip(), self.error and f"Error: {self.error}"]))


async def run_for_output(code: str, seconds: float) -> tuple[Printed, float]:
    """Run a program, and return what it printed and the time that it took."""
    if REQUIRED.get():  # a task's need of the sandbox is known before a run, but not a system's
        require()
    reports = (f"raise Exception(_report[{PIECE * n}:{PIECE * (n + 1)}])" for n in range(PIECES))
    ending, *pieces = await _sandbox(seconds).run([f"{RUN}\n_report = _run({code!r}, {MOST_OUTPUT})", *reports])
    try:
        report = zlib.decompress(b64decode("".join(str(piece).partition(" ")[2] for piece in pieces)))
        summary, _, output = report.decode(errors="replace").partition("\n")
        error, taken = json.loads(summary)
        return Printed(output, error and str(error)), round(min(abs(float(taken)), seconds), 4)
    except (ValueError, TypeError, zlib.error):  # a limit has ended it, or it has meddled with the report
        return Printed("", ending or "its output could not be read"), seconds


@lru_cache(maxsize=8)
def _sandbox(seconds: float) -> Sandbox:
    return Sandbox(seconds)
