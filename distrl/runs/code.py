"""Importing the user's own Python files, and the archive in which a run keeps a copy of them."""

import io
import sys
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from pkgutil import get_importer
from types import ModuleType

from distrl.errors import DistrlError
from distrl.runs.files import write_atomically
from distrl.runs.folder import RunFolder


def keep_code(folder: RunFolder, sources: Mapping[str, bytes]) -> None:
    """`sources` are by their paths below the folder that they are imported from."""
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


def code_folders(folder: RunFolder, import_dirs: list[str]) -> list[str]:
    """Where to import a trusted run's classes from.

    The originals may have data files beside them, so they come first, unless one has been edited.
    """
    if not folder.code_file.is_file():
        return import_dirs
    copy = str(folder.code_file.resolve())
    originals = [name for name in import_dirs if Path(name).name != folder.code_file.name]
    try:
        with zipfile.ZipFile(copy) as archive:
            is_edited = any(
                (file := Path(original, name)).is_file() and file.read_bytes() != archive.read(name)
                for name in archive.namelist()
                for original in originals
            )
    except zipfile.BadZipFile as error:
        raise DistrlError(f"{folder.code_file} is damaged: {error}") from None
    return [copy, *originals] if is_edited else [*originals, copy]


def import_own(name: str, folders: list[str]) -> ModuleType:
    """Imports a module that `folders` may hold. Refuses other code of that name, which Python finds first."""
    sys.path.extend(folder for folder in folders if folder not in sys.path)
    module = import_module(name)
    finders = filter(None, map(get_importer, folders))
    specs = [spec for finder in finders if (spec := finder.find_spec(name)) and spec.has_location]
    if specs and "." not in name and source_of(module.__spec__) not in map(source_of, specs):
        found = getattr(module, "__file__", "a module of its own")
        raise ImportError(f"Python finds {found} under that name, so rename {specs[0].origin}")
    return module


def source_of(spec: ModuleSpec | None) -> bytes | None:
    """None for a module that has no file."""
    with suppress(OSError, AttributeError):
        return spec.loader.get_data(spec.origin)  # type: ignore[union-attr]
    return None
