"""Paths as people type them, and writes that a kill or a power cut cannot leave half done."""

import os
from pathlib import Path


def from_home(path: str | os.PathLike[str]) -> Path:
    """Expands ~ as a shell does, where `Path.expanduser` would fail on a user who does not exist."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def write_atomically(path: Path, content: bytes | str) -> None:
    """Afterwards `path` holds either what it held before or all of `content`."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        # In someone else's folder it may be a link, which writing would follow.
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    # The rename must reach the disk before whatever relies on it, such as deleting an older checkpoint.
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)
