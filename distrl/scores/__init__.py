"""Score tables and reports from runs, files and shipped scores. Imports neither torch nor Hydra."""

from pathlib import Path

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
