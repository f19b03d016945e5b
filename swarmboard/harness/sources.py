"""The fingerprint of a system's or task's code, which holds its prompts too."""

import ast
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from swarmboard.harness import search
from swarmboard.harness.hashing import digest

HARNESS = Path(__file__).resolve().parent


def source_digest(*definitions: Any) -> str:
    """Of the files that hold these functions or classes, and of the local modules that those import.

    The harness is left out, apart from its default prompts: it decides how a run goes, not what is answered.
    """
    texts = {path: path.read_text(encoding="utf-8") for path in [Path(search.__file__)]}
    for definition in filter(None, definitions):
        if not (path := Path(inspect.getfile(definition)).resolve()).is_file():  # typed into a notebook or prompt
            texts[path / definition.__qualname__] = inspect.getsource(definition)
            continue
        pending = [path]
        root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
        # Within a package, only that package is local: its neighbours are whatever else is installed.
        local = root if path.parent == root else root / path.relative_to(root).parts[0]
        while pending:
            path = pending.pop()
            if path not in texts and path.is_relative_to(local) and not path.is_relative_to(HARNESS):
                texts[path] = path.read_text(encoding="utf-8")
                pending += _imported(texts[path], path, root)
    return digest(sorted(texts.values()))


def _imported(source: str, path: Path, root: Path) -> Iterator[Path]:
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            base, modules = root, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base, package = path.parents[node.level - 1] if node.level else root, node.module or ""
            modules = [package, *(f"{package}.{alias.name}" for alias in node.names)]
        else:
            continue
        for stem in (base.joinpath(*module.split(".")) for module in modules):
            yield from (file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file())
