"""One program, from its job to its report. A cell costs many forks to start, so one left spotless is used again."""

import atexit
import json
import marshal
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from swarmboard.harness.errors import Incomplete
from swarmboard.harness.sandbox.cell import Cell
from swarmboard.harness.sandbox.inside import usage, wire

Errors = list[str | None]

_idle: dict[bool, list[Cell]] = {True: [], False: []}


@dataclass(frozen=True)
class Report:
    errors: Errors
    unenforced: list[str]
    killed: bool
    """By a signal that may have been the program's own or anyone else's."""


def launch(steps: Sequence[str], seconds: float, *, isolated: bool) -> Report:
    code, spotless = marshal.dumps(list(steps)), False
    job = wire.JOB.pack(seconds, len(steps), len(code)) + code
    try:
        cell = _idle_cell(isolated) or Cell(isolated=isolated)
        try:
            report = cell.exchange(job, wire.SUMMARY + wire.SLOT * len(steps), 2 * usage.PATIENCE * seconds + 60)
            unenforced, ending, spotless = json.loads(report[: wire.SUMMARY])
        finally:
            if spotless:
                _idle[isolated].append(cell)
            else:
                cell.close()
        # The program's own files are gone, so a lack of room is not its doing, and may be why it failed.
        if not isolated and shutil.disk_usage(tempfile.gettempdir()).free < usage.FILE_BYTES:
            raise Incomplete(f"The sandbox has no room: the disk of {tempfile.gettempdir()} is full.")
    except OSError as error:
        raise Incomplete(f"The sandbox could not start: {error}.") from error
    errors = _read_slots(report[wire.SUMMARY :])
    unfinished = [ending] * (len(steps) - len(errors))
    return Report(errors + unfinished, unenforced, killed=wire.KILLED in unfinished)


@atexit.register
def close_idle() -> None:
    for isolated in _idle:
        while cell := _idle_cell(isolated):
            cell.close()


def _idle_cell(isolated: bool) -> Cell | None:
    with suppress(IndexError):
        while (cell := _idle[isolated].pop()).process.poll() is not None:
            cell.close()
        return cell
    return None


def _read_slots(slots: bytes) -> Errors:
    """For each step that ended, its error if any. The program could reach these bytes, so any will do."""
    errors: Errors = []
    for start in range(0, len(slots), wire.SLOT):
        if slots[start] not in (wire.PASSED, wire.FAILED):
            break
        text = slots[start + 1 : start + wire.SLOT].rstrip(b"\0").decode(errors="replace")
        # It may go into a prompt, so it must be the same on every run.
        errors.append(None if slots[start] == wire.PASSED else re.sub(r" at 0x[0-9a-f]+", "", text) or "Exception")
    return errors


def _disown() -> None:
    """A fork of the harness must not talk to its parent's cells."""
    for cells in _idle.values():
        while cells:
            cells.pop().line.close()


os.register_at_fork(after_in_child=_disown)
