"""A suite's `[board]`: which rows a leaderboard shows, in what order, and under what names."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints

from swarmboard.harness.runs import Manifest

Name = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]


def spelt_alike(table: Any) -> Any:
    """Keys in lower case, and with underscores for hyphens."""
    if not isinstance(table, Mapping):
        return table
    values = {str(key).strip().lower().replace("-", "_"): value for key, value in table.items()}
    if len(values) < len(table):
        raise ValueError("it gives one setting twice, in different spellings")
    return values


class Wanted(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    system: Name
    set: Annotated[dict[str, Any], BeforeValidator(spelt_alike)] = {}
    """Options that its runs must have, defaults included."""
    label: str = ""

    def matches(self, manifest: Manifest) -> bool:
        options = spelt_alike(manifest.task_options) | spelt_alike(manifest.options) | spelt_alike(manifest.changed)
        same = all(name in options and options[name] == value for name, value in self.set.items())
        return same and manifest.system.lower() == self.system


class Layout(BaseModel):
    """Where a list is empty, there is all that was run."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    tasks: list[Name] = []
    rows: list[Annotated[Wanted, BeforeValidator(spelt_alike)]] = []

    def column(self, task: str) -> int:
        return self.tasks.index(task.lower()) if self.tasks else 0
