"""Score tables and reports from runs, files and shipped scores. Imports neither torch nor Hydra.

Calling the package, as in `distrl.scores("runs", against="dqn_zoo")`, calls `notebook.scoreboard`.
"""

import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from distrl.system.outputs import OutputFolder

__all__ = ["TABLE_FILES", "tables_folder", "write_tables"]

TABLE_FILES = ("scores.csv", "scores.md")


def write_tables(folder: Path) -> str:
    """Writes scores.csv and scores.md for the runs in `folder`, and returns the table for a terminal."""
    # Imported here, so that a launcher with nothing to score does not wait for NumPy.
    from distrl.scores.notebook import scoreboard

    table = scoreboard(folder)
    tables_folder(folder).write({name: table.render(name.split(".")[1]).encode() for name in TABLE_FILES})
    return table.render()


def tables_folder(path: Path) -> OutputFolder:
    return OutputFolder(path, "scores")


class _CallablePackage(ModuleType):
    """Importing this package binds `distrl.scores` to it, which would replace a function of that name."""

    def __call__(self, *sources: Any, **options: Any) -> Any:
        from distrl.scores.notebook import scoreboard

        return scoreboard(*sources, **options)


sys.modules[__name__].__class__ = _CallablePackage
