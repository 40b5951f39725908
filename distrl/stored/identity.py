"""What makes runs seeds of one agent: nothing that affects learning differs between them, but the seed.

Most of that is in a run's config, and `settings.learning_settings` gives it. The rest are the run's
*particulars*: the version of each module of the user's, and how its observations were read. A run on another
game may lack one of these, so they tell runs apart only where two runs have different values.
"""

import ast
import hashlib
import sys
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from distrl.stored.code import find_in, source_of
from distrl.stored.record import Record
from distrl.stored.run_folder import RunFolder

Particulars = Mapping[str, str]

_MOST_CODE_BYTES = 50_000_000
_HAVE_DOCSTRINGS = (ast.Module, ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


def disputed(runs: Iterable[Particulars]) -> list[str]:
    """Returns the particulars in which some of these runs differ."""
    first: dict[str, str] = {}
    return sorted(
        {key for run in runs for key, value in run.items() if first.setdefault(key, value) != value}
    )


def code_versions(runs: Iterable[tuple[RunFolder, Record]]) -> list[Particulars]:
    """Returns each run's version of each module. One that kept no copy of a module borrows another's."""
    copies = [(record, _kept_sources(folder)) for folder, record in runs]
    versions = {_sha256(source): version_of(source) for _, kept in copies for source in kept.values()}
    found: list[Particulars] = []
    for record, kept in copies:
        hashes = record.code or {name: _sha256(source) for name, source in kept.items()}
        modules = {name: versions.get(sha256, sha256[:12]) for name, sha256 in hashes.items()}
        found.append(modules | ({"began_as": " ".join(record.earlier_code) or "same"} if modules else {}))
    return found


def edited_files(folder: RunFolder, record: Record, import_dirs: list[str]) -> list[Path]:
    """Returns the files of the run's modules that would now compute something else. It imports nothing."""
    (versions,), edited = code_versions([(folder, record)]), []
    for name, version in versions.items():
        spec = find_in([*import_dirs, *sys.path], name)
        if spec and (source := source_of(spec)) is not None:
            edited += [Path(str(spec.origin))] * (version not in (version_of(source), _sha256(source)[:12]))
    return edited


@lru_cache(maxsize=256)
def version_of(source: bytes) -> str:
    """Returns a digest of Python code, which its comments, docstrings and layout do not change."""
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        tree = ast.parse(source)
        for node in ast.walk(tree):
            if isinstance(node, _HAVE_DOCSTRINGS) and ast.get_docstring(node, clean=False) is not None:
                del node.body[0]
        source = ast.dump(tree).encode()
    return _sha256(source)[:12]


def _kept_sources(folder: RunFolder) -> dict[str, bytes]:
    with suppress(Exception), zipfile.ZipFile(folder.code_file) as archive:  # The record has the hashes too.
        files = [file for file in archive.infolist() if file.filename.endswith(".py")]
        if sum(file.file_size for file in files) <= _MOST_CODE_BYTES:
            return {_module_name(file.filename): archive.read(file) for file in files}
    return {}


def _module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _sha256(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()
