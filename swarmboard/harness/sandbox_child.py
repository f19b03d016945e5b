"""The script inside the sandbox. It sets the limits, runs each step, and reports how each ended."""

import json
import os
import random
import re
import resource
import signal
import site
import sys
from pathlib import Path


def main() -> None:
    job = json.load(sys.stdin)
    token, reports = job["token"], os.fdopen(os.dup(1), "w")
    for stream in (0, 1, 2):  # the program's output is discarded, however much there is
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)

    def report(value: object) -> None:
        reports.write(f"\n{token}{json.dumps(value)}\n")
        reports.flush()

    Path(".packages").mkdir()
    for package in map(Path, job["packages"]):
        Path(".packages", package.name).symlink_to(package)
    sys.path.append(str(Path(".packages").resolve()))

    unenforced = []
    for name, limit, value in (
        ("memory", resource.RLIMIT_AS, job["memory"]),
        ("file size", resource.RLIMIT_FSIZE, job["file"]),
        ("CPU time", resource.RLIMIT_CPU, int(job["seconds"]) + 2),  # in case the timer below is disarmed
        ("core dumps", resource.RLIMIT_CORE, 0),
    ):
        try:
            resource.setrlimit(limit, (value, value))
        except (ValueError, OSError):
            unenforced.append(name)
    report(unenforced)

    site.setquit()  # exit() and quit(), which -S leaves out
    process = os.getpid()
    namespace = {"__name__": "solution"}
    random.seed(0)  # some tests draw their inputs, and a verdict must repeat
    signal.setitimer(signal.ITIMER_PROF, job["seconds"])
    for step in job["steps"]:
        error = None
        try:
            exec(compile(step, "solution.py", "exec"), namespace)
        except Exception as raised:
            # It may go into a prompt, so it must be the same on every run.
            error = re.sub(r" at 0x[0-9a-f]+", "", f"{type(raised).__name__}: {raised}"[:300])
        if os.getpid() != process:  # a fork of the program's has no say
            break
        report(error)
    os._exit(0)


if __name__ == "__main__":
    main()
