"""Reading the user's files and writing ours."""

import os
from pathlib import Path

import platformdirs

from swarmboard.harness.errors import BadInput


def cache_folder() -> Path:
    folder = Path(os.environ.get("SWARMBOARD_CACHE") or platformdirs.user_cache_dir("swarmboard")).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def read_text(path: Path, limit_mb: int) -> str:
    try:
        if path.stat().st_size > limit_mb * 2**20:
            raise BadInput(f"{path} is larger than the limit of {limit_mb} MB.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def write_atomically(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the new one, whenever we are killed. An unchanged file is left alone."""
    data = content.encode() if isinstance(content, str) else content
    if path.exists() and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    draft.write_bytes(data)
    draft.replace(path)
