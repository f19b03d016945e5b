"""The `bench` command: parse, call one function, print. Imports wait until a command runs, to keep `--help` quick."""

from swarmboard.cli import running, reports  # noqa: I001 (the order of the help)
from swarmboard.cli.common import app

__all__ = ["app", "reports", "running"]
