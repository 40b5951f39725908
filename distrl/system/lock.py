"""Locks that the system frees when their holder dies."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from distrl.errors import DistrlError


@contextmanager
def locked(file: Path, timeout: float = -1) -> Iterator[None]:
    """Holds a lock on `file`. It raises `TimeoutError` after `timeout` seconds, and by default waits."""
    lock = FileLock(file, timeout=timeout, fallback_to_soft=False)  # A soft lock would outlive a crash.
    try:
        lock.acquire()
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        raise DistrlError(
            f"the file system of {file.parent} has no flock, which keeps two processes out of one run: "
            "choose a folder on another, or have it mounted with flock"
        ) from None
    try:
        yield
    finally:
        lock.release()
