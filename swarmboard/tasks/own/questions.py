"""Making a task from a user's file or rows of questions."""

from collections.abc import Sequence
from pathlib import Path

from swarmboard.built_in import RESERVED_TASKS
from swarmboard.harness.util.names import existing
from swarmboard.tasks.grading.graders import Grader
from swarmboard.tasks.own.choosing import choose_grader
from swarmboard.tasks.own.columns import Layout
from swarmboard.tasks.own.formats import read_file, suffix_of
from swarmboard.tasks.own.reading import Reading
from swarmboard.tasks.row_tasks import RowTask


class OwnRows(RowTask):
    """A task that is made from a user's rows. It says how it has read them, and checks their labels before a run."""

    grader_version = 2

    def take(self, reading: Reading, grader: Grader) -> None:
        """Load the rows of a table whose labels have been read for this grader."""
        self.load(reading.finished(), grader)
        self.how_it_was_read, self.grader_settings = reading.account(grader.name), grader.settings

    async def ungradable(self, items: Sequence[str]) -> dict[str, str]:
        return await self.faults(items)


def from_file(path: Path) -> type[OwnRows]:
    """Make a task from a file. It is named after the file, and keeps the suffix if that name is reserved."""
    suffix, file = suffix_of(path), existing(path)
    stem = path.name.lower().removesuffix(suffix)

    class Questions(OwnRows):
        """Questions and answers from a file."""

        name = stem + suffix if stem in RESERVED_TASKS else stem
        sources = (Layout,)  # having sources is what tells a user's task from a built-in one

        def __init__(self, layout: Layout = Layout()) -> None:
            reading = Reading(read_file(file, layout), layout)
            self.take(reading, choose_grader(reading))

    return Questions
