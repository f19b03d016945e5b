"""The `bench` command: parse, call one function, print. Imports wait until a command runs, to keep `--help` quick."""

import gc

from swarmboard.cli import running, reports  # isort: skip (the order of the help)
from swarmboard.cli.common import app

__all__ = ["app", "main", "reports", "running"]


def main(name: str | None = None) -> None:
    """The collector is ours to tune only where the process is: by default it takes a fifth of a run's time."""
    gc.set_threshold(30_000)
    try:
        app(prog_name=name)
    finally:
        gc.freeze()  # spares a last collection at exit
