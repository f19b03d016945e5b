"""The tape: a run's own log of every model reply. Those that only training needs go on a second tape.

The tape is the run's checkpoint. A resumed run makes the same requests again, and the tape answers them for free.
"""

import marshal
import os
import sqlite3
from collections import Counter
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

from swarmboard.harness.errors import BadInput, Incomplete
from swarmboard.harness.models.requests import Completion, Request
from swarmboard.harness.models.thinking import ran_out_while_reasoning
from swarmboard.harness.storage.journal import Journal
from swarmboard.harness.storage.traces import read_tape
from swarmboard.harness.util.hashing import digest

BORROWED = -1
"""The number under which the index keeps the replies of earlier runs' tapes."""


def tape_key(model: str, request: Request) -> str:
    """Return the key of a request on tapes and in the reply cache. `model` is the hash of the model's identity."""
    return digest(model, request.hashed())


def _sqlite_folder() -> str:
    """Return the folder that SQLite uses for temporary files, which is not always the one that Python uses."""
    folders = os.environ.get("SQLITE_TMPDIR"), os.environ.get("TMPDIR"), "/var/tmp", "/usr/tmp", "/tmp"
    return next((each for each in folders if each and os.access(each, os.W_OK)), ".")


class TapeIndex:
    """Lets the runs of a command look up replies on each other's tapes. It spills to disk to limit memory use."""

    def __init__(self) -> None:
        self._numbers = count()
        self.replies = Counter[int]()
        """The number of a model's replies on each tape, by the tape's number."""
        self.cut_off = Counter[int]()
        """How many of those reached the output limit before any answer."""
        self._db = sqlite3.connect("", check_same_thread=False)  # one transaction, never committed
        self._db.execute("PRAGMA journal_mode = OFF")
        self._db.execute("CREATE TABLE replies (key TEXT, tape INTEGER, completion BLOB, PRIMARY KEY (key, tape))")

    def take(self, path: Path) -> int:
        """Load the tape of one of the command's runs, and return the number that identifies it in the index."""
        tape = next(self._numbers)
        for entry in read_tape(path):
            self.put(tape, entry.pop("key"), Completion(**entry))
        return tape

    def borrow(self, path: Path) -> None:
        """Read in the tape of an earlier run, so that the command's runs can reuse its replies."""
        for entry in read_tape(path):
            key = entry.pop("key")
            if (completion := Completion(**entry)).answered:
                self.put(BORROWED, key, completion)

    def put(self, tape: int, key: str, completion: Completion) -> None:
        """Add a completion to the index under a tape's number. If that tape has the key already, nothing changes."""
        self._run("INSERT OR IGNORE INTO replies VALUES (?, ?, ?)", key, tape, marshal.dumps(completion.stored()))
        if completion.answered and completion.prompt_tokens:  # a computed value has no prompt
            self.replies[tape] += 1
            self.cut_off[tape] += ran_out_while_reasoning(completion)

    def find(self, own: tuple[int, int], key: str) -> tuple[Completion | None, bool]:
        """Return the completion under `key` or None, and whether it is from the `own` tapes, which are preferred."""
        row = self._run(
            "SELECT completion, tape IN (?, ?) FROM replies WHERE key = ? ORDER BY 2 DESC, tape DESC LIMIT 1", *own, key
        )
        return (Completion(**marshal.loads(row[0])), row[1]) if row else (None, False)

    def close(self) -> None:
        self._db.close()

    def _run(self, statement: str, *values: object) -> Any:
        try:
            return self._db.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            # After one failed write, SQLite only reports that the index is damaged.
            raise Incomplete(
                f"The temporary folder {_sqlite_folder()} is full or cannot be written, so the index of replies "
                "cannot be kept there. Make room in it, or set TMPDIR to another folder."
            ) from error


class Tape:
    """One run's tape, open for lookups and appending.

    Args:
        path: The tape's file.
        index: The command's index, into which it is loaded.
        main: For a tape of training, the run's main tape. What is on that already counts as being on this one.
    """

    def __init__(self, path: Path, index: TapeIndex, main: "Tape | None" = None) -> None:
        self._journal, self._index, self._number = Journal(path), index, index.take(path)
        self._main: Tape = main or self
        self._own = self._number, self._main._number
        self._of_run: set[int] = main._of_run if main else set()  # the two tapes of a run share this
        self._of_run.add(self._number)
        self._names: dict[str, str] = {}

    @property
    def has_replies(self) -> bool:
        """Whether a model has replied to any request of this run, in this command or an earlier one."""
        return any(self._index.replies[number] for number in self._of_run)

    @property
    def cut_off_so_far(self) -> int:
        """The number of this run's replies if they all reached the output limit before any answer, and otherwise 0."""
        cut_off = sum(self._index.cut_off[number] for number in self._of_run)
        return cut_off if cut_off and cut_off == sum(self._index.replies[number] for number in self._of_run) else 0

    def get(
        self, key: str, model: str = "", reuse: Callable[[Completion], Completion | None] = lambda each: each
    ) -> Completion | None:
        """Return the completion under `key`, or None. One from another tape is added here, if `reuse` takes it."""
        completion, own = self._index.find(self._own, key)
        if completion and not own and (completion := reuse(completion)):
            self.add(key, completion, model)
        return completion

    def get_own(self, key: str) -> Completion | None:
        """Return the completion under `key` on this tape or the run's main tape, or None.

        Computed values are looked up this way, because their keys do not say which run's code computed them.
        """
        completion, own = self._index.find(self._own, key)
        return completion if own else None

    def add(self, key: str, completion: Completion, model: str = "") -> None:
        """Append a completion to the tape's file and to the index. `model` is the hash of its model's identity."""
        if completion.model:
            self._main._check_same_model(model, completion.model)
        self._journal.append({"key": key, **completion.stored()})
        self._index.put(self._number, key, completion)

    def _check_same_model(self, model: str, name: str) -> None:
        """Refuse a reply from another model than the run's first, as when a provider points a name at new weights."""
        if model not in self._names:
            if not (first := self.get_own(key := digest("name of the model that replies", model))):
                self.add(key, first := Completion(name))
            self._names[model] = first.text
        if name != self._names[model]:
            raise BadInput(
                f"The server's model has changed: this run has replies from {self._names[model]!r}, and the next is "
                f"from {name!r}. It was not recorded. Name a fixed version of the model, or give --model-tag a new "
                "value to start a run of the new one."
            )

    def close(self) -> None:
        self._journal.close()
