"""The `[board]` table of a suite, which chooses, orders and labels the rows and columns of a leaderboard."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints

from swarmboard.harness.storage.format import Manifest
from swarmboard.harness.util.names import as_list, as_names, spelt_alike

Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]


class Wanted(BaseModel):
    """One entry of `board.rows`, which selects the runs of a system."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    system: Name
    """The name of the system."""
    set: Annotated[dict[str, Any], BeforeValidator(spelt_alike)] = {}
    """The option values that a run must have to be selected. An option left at its default can match too."""
    label: str = ""
    """The name to show for the row, in place of the system's name."""
    latex: str = ""
    """LaTeX to write in place of the label in that format. It is not escaped."""

    def matches(self, manifest: Manifest) -> bool:
        """Return whether this entry selects the run that the manifest describes."""
        options = spelt_alike(manifest.task_options) | spelt_alike(manifest.options) | spelt_alike(manifest.changed)
        options |= manifest.as_released(options)
        same = all(name in options and options[name] == value for name, value in self.set.items())
        return same and manifest.system.lower() == self.system


def _row(value: Any) -> Any:
    """Accept a system's name alone as an entry of `board.rows`."""
    return {"system": value} if isinstance(value, str) else spelt_alike(value)


class Planned(BaseModel):
    """One entry of `board.contrasts`. Each row is named by its label, or by its system if that has only one row."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    row: str
    """The row whose gain is shown."""
    against: str
    """The row that it is compared with."""


def _contrast(value: Any) -> Any:
    """Accept a pair of names as an entry of `board.contrasts`."""
    is_pair = isinstance(value, list | tuple) and len(value) == 2
    return {"row": value[0], "against": value[1]} if is_pair else spelt_alike(value)


class Layout(BaseModel):
    """The whole `[board]` table."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    tasks: Annotated[list[Name], BeforeValidator(as_names)] = []
    """The tasks to show, in the order of their columns. If it is empty, every task that was run is shown."""
    rows: Annotated[list[Annotated[Wanted, BeforeValidator(_row)]], BeforeValidator(as_list)] = []
    """The rows to show, in order. If it is empty, every system that was run is shown."""
    reference: str = ""
    """The label or the system of a row to compare every other row with."""
    contrasts: Annotated[list[Annotated[Planned, BeforeValidator(_contrast)]], BeforeValidator(as_list)] = []
    """Further pairs of rows to compare."""

    def column(self, task: str) -> int:
        """Return the position of a task's column, or 0 if no order was given."""
        return self.tasks.index(task.lower()) if self.tasks else 0
