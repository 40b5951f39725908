"""Importing the user's own Python files, and the archive in which a run keeps a copy of them."""

import io
import sys
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from itertools import product
from pathlib import Path
from types import ModuleType

from distrl.errors import DistrlError
from distrl.stored.run_folder import RunFolder
from distrl.system.paths import write_atomically


def keep_code(folder: RunFolder, sources: Mapping[str, bytes]) -> None:
    """Archives the user's `sources`, which are keyed by their paths below their import folder."""
    if not sources:
        return
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        # Python finds a package without an __init__.py only if its folder has an entry.
        for directory in sorted({str(parent) for name in sources for parent in Path(name).parents[:-1]}):
            archive.writestr(zipfile.ZipInfo(f"{directory}/"), b"")
        for name, source in sorted(sources.items()):
            archive.writestr(zipfile.ZipInfo(name), source)
    write_atomically(folder.code_file, content.getvalue())


def use_kept_code(folder: RunFolder, import_dirs: list[str]) -> list[str]:
    """Returns the folders from which to import a trusted run's classes.

    The originals may have data files beside them, so they come first, unless one has been edited.
    """
    if not folder.code_file.is_file():
        return import_dirs
    copy = str(folder.code_file.resolve())
    originals = [name for name in import_dirs if Path(name).name != folder.code_file.name]
    try:
        with zipfile.ZipFile(copy) as archive:
            kept = {name: archive.read(name) for name in archive.namelist() if name.endswith(".py")}
    except zipfile.BadZipFile as error:
        raise DistrlError(f"{folder.code_file} is damaged: {error}") from None
    for root, (name, source) in product((*originals, *sys.path), kept.items()):
        is_there, file = Path(root, name.partition("/")[0]).exists(), Path(root, name)
        if is_there and not (file.is_file() and file.read_bytes() == source):
            sys.path.insert(0, copy)
            return [copy, *originals]
    return [*originals, copy]


def import_own(name: str, folders: list[str]) -> ModuleType:
    """Imports a module that `folders` may hold, and raises if Python finds other code of that name first."""
    sys.path.extend(folder for folder in folders if folder not in sys.path)
    import_module(name)
    for loaded in [one for one in sys.modules if one.partition(".")[0] == name.partition(".")[0]]:
        meant, found = find_in(folders, loaded), sys.modules[loaded].__spec__
        if meant and meant.has_location and source_of(meant) != source_of(found):
            raise ImportError(
                f"Python has {found and found.origin} under that name, which differs from {meant.origin}: "
                "rename one, or start a new Python process"
            )
    return sys.modules[name]


def find_in(folders: Sequence[str], name: str) -> ModuleSpec | None:
    """Returns where Python would find this module among `folders`. It imports nothing, not even a package."""
    package = name.rpartition(".")[0]
    with suppress(KeyError):  # A namespace package inside one that was never imported has no path.
        if package:
            parent = find_in(folders, package)
            folders = list(parent.submodule_search_locations or ()) if parent else []
        return PathFinder.find_spec(name, list(folders)) if folders else None
    return None


def source_of(spec: ModuleSpec | None) -> bytes | None:
    """Returns a module's source, or None if it has no file."""
    with suppress(OSError, AttributeError):
        return spec.loader.get_data(spec.origin)  # type: ignore[union-attr]
    return None
