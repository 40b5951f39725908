"""The code that a run uses, so that the run can keep it, and an edit does not pass unnoticed."""

import ast
import hashlib
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import gymnasium

from distrl.configs.schema import Config
from distrl.configs.stored import foreign_classes
from distrl.envs.gym import import_games_module
from distrl.stored.code import find_in, source_of
from distrl.training.build import import_class

_PACKAGE = Path(__file__).parents[1]
_NOT_THEIRS = ("", "distrl", "__main__", *sys.stdlib_module_names)


class OwnModule(NamedTuple):
    path: str  # It is relative to the folder that the module is imported from.
    content: bytes
    is_kept: bool  # An installed package is not kept, since a colleague installs it too.

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def our_commit() -> str | None:
    """Returns distrl's commit, which a wheel records when it is built and a checkout gets from git."""
    with suppress(OSError):
        if not (_PACKAGE.parent / ".git").exists():
            return (_PACKAGE / "COMMIT").read_text()
        described = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(described, cwd=_PACKAGE, capture_output=True, text=True).stdout.strip() or None
    return None


def own_modules(config: Config) -> dict[str, OwnModule]:
    """Returns, by name, the modules of the user's classes and game, and the user's modules they import."""
    waiting = [
        import_class(target, config, key).__module__ for key, target in foreign_classes(config).items()
    ]
    waiting += [target.rpartition(".")[0] for target in foreign_classes(config).values()]
    if module := import_games_module(config):
        entry_point = getattr(gymnasium.registry.get(config.game.partition(":")[2]), "entry_point", "")
        waiting += [module.__name__, str(getattr(entry_point, "__module__", entry_point)).partition(":")[0]]
    modules = filter(None, (sys.modules.get(name.partition(".")[0]) for name in waiting))
    roots = {root for module in modules if module.__name__ not in _NOT_THEIRS for root in _roots(module)}
    named = {name.partition(".")[0] for name in waiting}
    found: dict[str, OwnModule] = {}
    while waiting:
        name = waiting.pop()
        package = name.partition(".")[0]
        folders = [
            one for one in (*sorted(roots), *config.import_dirs) if package in named or not _is_installed(one)
        ]
        spec = None if name in found or package in _NOT_THEIRS else find_in(folders, name)
        if spec and (origin := str(spec.origin)).endswith(".py"):
            content, is_package = source_of(spec) or b"", spec.submodule_search_locations is not None
            path = name.replace(".", "/") + ("/__init__.py" if is_package else ".py")
            found[name] = OwnModule(path, content, not _is_installed(origin))
            waiting += [name.rpartition(".")[0], *_imported_names(content, spec.parent or "")]
    return found


def _roots(module: ModuleType) -> list[str]:
    """Returns the folders from which a top-level module or package was imported."""
    places = getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
    return [str(Path(place).parent) for place in places if place]


def _is_installed(path: str) -> bool:
    return bool({"site-packages", "dist-packages"} & {*Path(path).parts})


def _imported_names(source: bytes, package: str) -> Iterator[str]:
    with suppress(SyntaxError, ImportError):  # The file may have been edited since it was imported.
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
