"""Score tables and reports from runs, files and shipped scores. Imports neither torch nor Hydra.

Calling the package, as in `distrl.scores("runs", against="dqn_zoo")`, calls `notebook.scoreboard`.
"""

import sys
from pathlib import Path
from types import ModuleType
from typing import Any

__all__ = ["write_tables"]


def write_tables(source: Path, out_dir: Path) -> str:
    """Writes scores.csv and scores.md for the runs under `source`, and returns the table for a terminal."""
    # Imported here, so that a launcher with nothing to score does not wait for NumPy.
    from distrl.runs.files import write_atomically
    from distrl.scores.formats import FORMATS
    from distrl.scores.request import BoardRequest

    board = BoardRequest([Path(source)]).board()
    out_dir.mkdir(parents=True, exist_ok=True)
    for suffix in ("csv", "md"):
        write_atomically(out_dir / f"scores.{suffix}", FORMATS[suffix](board))
    return FORMATS["text"](board)


class _CallablePackage(ModuleType):
    """Importing this package binds `distrl.scores` to it, which would replace a function of that name."""

    def __call__(self, *sources: Any, **options: Any) -> Any:
        from distrl.scores.notebook import scoreboard

        return scoreboard(*sources, **options)


sys.modules[__name__].__class__ = _CallablePackage
