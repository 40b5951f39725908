"""Fingerprints of the code that a run uses, so that an edit does not pass unnoticed when it resumes."""

import hashlib
import inspect
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from distrl.build import import_class
from distrl.configs.schema import Config
from distrl.configs.stored import foreign_classes
from distrl.envs.gym import import_games_module

_PACKAGE = Path(__file__).parents[1]


def our_commit() -> str | None:
    """A wheel has it from when it was built, and a checkout from git."""
    with suppress(OSError):
        if not (_PACKAGE.parent / ".git").exists():
            return (_PACKAGE / "COMMIT").read_text()
        described = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(described, cwd=_PACKAGE, capture_output=True, text=True).stdout.strip() or None
    return None


def fingerprints(config: Config) -> dict[str, str]:
    """By name, the modules of the user's classes and game, and those of theirs that these import."""
    waiting = [
        sys.modules[import_class(target, config, key).__module__]
        for key, target in foreign_classes(config).items()
    ]
    waiting += filter(None, [import_games_module(config)])
    packages = {module.__name__.partition(".")[0] for module in waiting} - {"distrl"}
    found: dict[str, str] = {}
    while waiting:
        module = waiting.pop()
        if module.__name__ not in found and (file := _users_file(module, packages, config.import_dirs)):
            found[module.__name__] = hashlib.sha256(file.read_bytes()).hexdigest()
            waiting += filter(None, map(inspect.getmodule, list(vars(module).values())))
    return found


def _users_file(module: ModuleType, packages: set[str], folders: list[str]) -> Path | None:
    file, package = Path(getattr(module, "__file__", None) or ""), module.__name__.partition(".")[0]
    is_beside = any(
        file.is_relative_to(Path(folder, package + suffix)) for folder in folders for suffix in ("", ".py")
    )
    return file if file.is_file() and package != "distrl" and (package in packages or is_beside) else None
