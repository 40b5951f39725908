"""Writing where the user has said, without ever replacing a file that distrl did not write."""

import hashlib
import mmap
from collections.abc import Collection, Mapping
from pathlib import Path

from distrl.errors import DistrlError
from distrl.system.paths import write_atomically

SIGNATURE = "Written by distrl."  # A video or an exported policy carries it inside.

_CURE = "move or delete it, or write elsewhere"


def check_replaceable(file: Path) -> None:
    """Raises if `file` has content that lacks distrl's signature, and so must not be overwritten."""
    if not file.exists() or not file.stat().st_size:
        return
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content.find(SIGNATURE.encode()) < 0:
            raise DistrlError(f"{file} is not one that this version of distrl wrote: {_CURE}")


class OutputFolder:
    """Lists, with their hashes, the files that `command` wrote. A file that was edited is the user's."""

    def __init__(self, path: Path, command: str) -> None:
        self.path = path
        self._list_file = path / f".distrl-{command}"

    def has_list(self) -> bool:
        return self._list_file.is_file()

    def own_files(self) -> set[str]:
        listed = self._list_file.read_text("utf-8", "replace").splitlines() if self.has_list() else []
        names = {line.partition("  ")[2] for line in listed}
        files = [file for file in self.path.glob("*") if file.name in names and file.is_file()]
        return {file.name for file in files if _line(file.name, file.read_bytes()) in listed}

    def check_free(self, names: Collection[str]) -> None:
        for name in sorted(set(names) - self.own_files()):
            if (self.path / name).exists():
                raise DistrlError(f"{self.path / name} is in the way, and is not as distrl wrote it: {_CURE}")

    def claim(self, names: Collection[str]) -> None:
        """Lists these files as they now are, and no others."""
        self._list({name: (self.path / name).read_bytes() for name in names})

    def write(self, files: Mapping[str, bytes], tidy: bool = False, inputs: Collection[Path] = ()) -> None:
        """Writes all the files or none. With `tidy`, it deletes the command's other, earlier files."""
        self.check_free(files)
        before = self.own_files()
        dropped = before - files.keys() if tidy else set()
        for file in (self.path / name for name in (*files, *dropped)):
            if file.exists() and any(one.exists() and file.samefile(one) for one in inputs):
                raise DistrlError(f"{file} is an input of this command, and would be lost: write elsewhere")
        self.path.mkdir(parents=True, exist_ok=True)
        # Old and new are both listed meanwhile, so that a kill leaves no file of ours unlisted.
        self._list({name: (self.path / name).read_bytes() for name in before}, files)
        for name, content in files.items():
            write_atomically(self.path / name, content)
        for name in dropped:
            (self.path / name).unlink()
        self.claim({*files, *before} - dropped)

    def _list(self, *versions: Mapping[str, bytes]) -> None:
        lines = {_line(name, content) for files in versions for name, content in files.items()}
        write_atomically(self._list_file, "".join(f"{line}\n" for line in sorted(lines)))


def _line(name: str, content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()}  {name}"
