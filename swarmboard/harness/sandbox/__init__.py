"""Model-written Python in a child process with limits, under bubblewrap where that works. See docs/sandbox.md."""

from swarmboard.harness.sandbox.launch import Errors
from swarmboard.harness.sandbox.levels import ELSEWHERE, Level, in_force, level, require, warn
from swarmboard.harness.sandbox.pool import Sandbox, cores, execute

__all__ = ["ELSEWHERE", "Errors", "Level", "Sandbox", "cores", "execute", "in_force", "level", "require", "warn"]
