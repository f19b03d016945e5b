"""A digest of how an lm-eval task prompts and scores that is the same on every machine."""

import inspect
from contextlib import suppress
from dataclasses import is_dataclass
from functools import partial
from pathlib import Path
from typing import Any

import lm_eval

from swarmboard.harness.hashing import digest
from swarmboard.harness.local_modules import is_library, local_files

# These hold paths, and whatever they change shows in the docs.
LOCATIONS = ("dataset_path", "dataset_kwargs", "metadata")


def fingerprint(task: Any) -> str:
    config = {key: value for key, value in vars(task.config).items() if key not in LOCATIONS}
    return digest(lm_eval.__version__, _portable(type(task)), _portable(config))


def _portable(value: Any) -> Any:
    if isinstance(value, partial):
        return _portable([value.func, value.args, value.keywords])
    if callable(value):
        definition = value if hasattr(value, "__qualname__") else type(value)
        return [definition.__qualname__, _code(inspect.unwrap(definition))]
    if is_dataclass(value):
        return _portable(vars(value))
    if isinstance(value, dict):
        return {str(key): _portable(each) for key, each in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return list(map(_portable, value)) if isinstance(value, list | tuple) else value


def _code(definition: Any) -> list[str]:
    """Its file and, unless that is a library's, the local modules that it imports."""
    with suppress(TypeError, OSError):  # a built-in has no file
        path = Path(inspect.getfile(definition)).resolve()
        in_library = is_library(path) or path.is_relative_to(Path(lm_eval.__file__).resolve().parent)
        return sorted(digest(file.read_bytes()) for file in ({path} if in_library else local_files(path)))
    return []
