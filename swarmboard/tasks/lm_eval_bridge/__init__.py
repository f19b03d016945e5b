"""The generative tasks of lm-eval (EleutherAI's evaluation harness), as tasks of ours."""

from importlib.util import find_spec
from pathlib import Path

from swarmboard.harness.contracts import Task
from swarmboard.harness.errors import BadInput


def load(spec: str) -> type[Task]:
    """`spec` is the name of a task, group or tag, or the path of a YAML file."""
    if find_spec("lm_eval") is None:
        raise BadInput(f"lm-eval:{spec} needs lm-eval. Install the `lm-eval` extra, or lm-eval itself.")
    if not spec:
        raise BadInput("Name a task or a YAML file after the colon, as in lm-eval:gsm8k.")
    from swarmboard.tasks.lm_eval_bridge.configs import name_in
    from swarmboard.tasks.lm_eval_bridge.task import task_type

    if Path(spec).suffix.lower() in (".yaml", ".yml"):
        file = Path(spec).expanduser().resolve()
        return task_type(name_in(file), file)
    return task_type(spec.lower(), None)
