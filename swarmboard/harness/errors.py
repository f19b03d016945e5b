"""What can go wrong, and the exit code that each kind earns."""

import difflib
import errno
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

HARNESS = Path(__file__).parent


class Failure(Exception):
    """Ends a command with one message."""

    exit_code: int


class BadInput(Failure):
    """A flag, file, name or key is wrong, so the same command would fail again."""

    exit_code = 2


class Incomplete(Failure):
    """Work is left, and the same command resumes it."""

    exit_code = 3


class Unanswered(Incomplete):
    """One request ran out of retries: its item stays to do while the others go on."""


class SystemCrash(Failure):
    """A system raised an exception."""

    exit_code = 4


class Overflow(Exception):
    """The prompt exceeds the model's context. A system may catch it; if not, the item scores 0."""


@contextmanager
def blamed_on(place: str, kind: type[Failure] = SystemCrash) -> Iterator[None]:
    """Turns an exception of a system's or task's own into the message that shows it."""
    try:
        yield
    except (Exception, SystemExit) as error:
        disk_is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        if isinstance(error, Failure) or disk_is_full:
            raise
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if not Path(frame.filename).is_relative_to(HARNESS)]
        raise kind(f"{place}:\n{''.join(report.format()).rstrip()}") from error


def unknown(kind: str, name: str, known: Iterable[str]) -> BadInput:
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names, n=1)
    guess = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return BadInput(f"Unknown {kind} {name!r}.{guess} Known: {', '.join(names) or 'none'}.")


def say(message: str) -> None:
    """Tell the user something that is no result."""
    print(message, file=sys.stderr, flush=True)
