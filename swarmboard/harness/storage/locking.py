"""The lock that lets only one command at a time write to a run folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from swarmboard.harness.errors import BadInput
from swarmboard.harness.storage.format import LOCAL
from swarmboard.harness.util.files import remove_drafts, write_atomically, writing


class Busy(BadInput):
    """Another command holds a run folder's lock."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make a run folder if there is none, and hold its lock. Raise `Busy` at once if another command has it."""
    with ExitStack() as stack:
        with writing(folder):
            (folder / LOCAL).mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(folder / LOCAL / "lock", blocking=False))
            except Timeout:
                raise Busy(f"Another command is working on {folder}. Let it finish, or use another --out.") from None
            remove_drafts(folder)
        write_atomically(folder / LOCAL / ".gitignore", "*\n")  # its prompts quote data that we may not publish
        yield
