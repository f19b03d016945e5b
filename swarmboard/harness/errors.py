"""What can go wrong, and the exit code that each kind earns."""

import difflib
import errno
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from swarmboard.harness.keys import without_keys

HARNESS = Path(__file__).parent


class Failure(Exception):
    """Ends a command with one message."""

    exit_code: int

    def __init__(self, message: str) -> None:
        super().__init__(without_keys(message))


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


ITEM_FAILURES: ContextVar[list[Failure]] = ContextVar("item_failures")


class Overflow(Exception):
    """The prompt exceeds the model's context. A system may catch it; if not, the item scores 0."""


def is_exhaustion(error: BaseException) -> bool:
    """Whether the machine has run out of disk space or open files, which is no fault of the code that noticed."""
    codes = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE
    return isinstance(error, OSError) and error.errno in codes


@contextmanager
def witnessed() -> Iterator[None]:
    """Tells the item under way of a failure of ours, so that a system that swallows it still earns no score."""
    try:
        yield
    except Failure as failure:
        ITEM_FAILURES.get([]).append(failure)
        raise


@contextmanager
def blamed_on(place: str, kind: type[Failure] = SystemCrash) -> Iterator[None]:
    """Turns an exception of a system's or task's own into the message that shows it."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, Failure) or is_exhaustion(error):
            raise
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [frame for frame in report.stack if not Path(frame.filename).is_relative_to(HARNESS)]
        raise kind(f"{place}:\n{''.join(report.format()).rstrip()}") from error


def unknown(kind: str, name: str, known: Iterable[str]) -> BadInput:
    names = sorted(known)
    return BadInput(f"Unknown {kind} {name!r}.{nearest(name, names)} Known: {', '.join(names) or 'none'}.")


def nearest(name: str, known: Iterable[str]) -> str:
    return "".join(f" Did you mean {guess!r}?" for guess in difflib.get_close_matches(name, list(known), n=1))


def say(message: str) -> None:
    """Tell the user something that is no result."""
    with suppress(OSError):  # a closed terminal or a full log must not end a sweep
        print(without_keys(message), file=sys.stderr, flush=True)
