"""Tasks and systems by name. Each is imported only when asked for."""

from pkgutil import resolve_name
from typing import Any

from swarmboard.harness.contracts import System, Task
from swarmboard.harness.errors import unknown

TASKS = {
    "crosswords": "swarmboard.tasks.crosswords:Crosswords",
    "game24": "swarmboard.tasks.game24:Game24",
    "mmlu": "swarmboard.tasks.mmlu:Mmlu",
    "bbh": "swarmboard.tasks.bbh:Bbh",
    "humaneval": "swarmboard.tasks.humaneval:HumanEval",
}
SYSTEMS = {
    "io": "swarmboard.baselines.io:IO",
    "cot": "swarmboard.baselines.cot:COT",
    "gptswarm": "swarmboard.systems.gptswarm:GPTSWARM",
    "dynaswarm": "swarmboard.systems.dynaswarm:DYNASWARM",
}


def find_task(task: str | type[Task]) -> type[Task]:
    return task if isinstance(task, type) and issubclass(task, Task) else _find("task", TASKS, task)


def find_system(system: str | System) -> System:
    return system if isinstance(system, System) else _find("system", SYSTEMS, system)


def _find(kind: str, table: dict[str, str], name: object) -> Any:
    if (key := str(name).lower()) not in table:
        raise unknown(kind, str(name), table)
    return resolve_name(table[key])
