"""The process that compares formulas with `math-verify`. It answers each line of JSON on its input with one line.

SymPy can spend hours inside one operation, where no Python signal handler runs. So the time limit is a signal that
ends the whole process, and it counts processor time, so that a busy machine changes no verdict.
"""

import json
import logging
import os
import resource
import signal
import sys
from contextlib import suppress
from functools import lru_cache
from typing import Any

MEMORY_BYTES = 4 * 2**30


def main() -> None:
    from math_verify import LatexExtractionConfig, parse, verify

    @lru_cache(maxsize=2**14)
    def parsed(formula: str) -> Any:
        # Only the LaTeX reader is used: the reader of plain expressions evaluates its text as Python.
        return parse(f"\\boxed{{{formula}}}", [LatexExtractionConfig(boxed_match_priority=0)], parsing_timeout=None)

    logging.disable()  # the library warns that its own time limits are off
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    verify(parsed("x + 1"), parsed("\\frac{1}{2}"), timeout_seconds=None)  # late imports are not to count
    with os.fdopen(os.dup(1), "w", buffering=1) as verdicts:
        os.dup2(2, 1)  # whatever a library prints must not be taken for a verdict
        for line in sys.stdin:
            label, answer, seconds = json.loads(line)
            signal.setitimer(signal.ITIMER_PROF, seconds)
            verdict = verify(parsed(label), parsed(answer), allow_set_relation_comp=True, timeout_seconds=None)
            signal.setitimer(signal.ITIMER_PROF, 0)
            print(json.dumps(bool(verdict)), file=verdicts)


if __name__ == "__main__":
    main()
