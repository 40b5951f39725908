"""Packs other labs' runs into distrl/scores/data/runs, where data/shipped.yaml credits them.

    python scripts/pack_reference_runs.py FOLDER

FOLDER holds the files named in ORIGINALS. Each becomes one compressed table with a row a run: agent, game,
seed, and a column for each evaluation, headed by its frames.
"""

import argparse
import csv
import gzip
import lzma
from pathlib import Path

from distrl.configs.games import canonical_game
from distrl.scores.references.catalogue import DATA_DIR

ORIGINALS = {
    "dqn_zoo": "dqn_zoo_curves.csv.gz",  # agent, game, seed, 1M, 2M, ...
    "dopamine": "dopamine_curves.csv.gz",  # agent, game, run, 1M, 2M, ...
    "btr": "btr_curves.csv",  # game, 1M, 2M, ...
    "atari100k": "atari100k_runs.csv",  # agent, game, run, score
}
ATARI_100K_FRAMES = 400_000


def pack(name: str, original: Path) -> Path:
    with (gzip.open if original.suffix == ".gz" else open)(original, "rt", newline="") as file:
        header, *rows = csv.reader(file)
    if header[0] == "game":  # One agent, whose seeds are not told apart.
        header, rows = ["agent", "game", "seed", *header[1:]], [[name, row[0], "", *row[1:]] for row in rows]
    frames = [ATARI_100K_FRAMES if cell == "score" else int(cell[:-1]) * 10**6 for cell in header[3:]]
    packed = DATA_DIR / "runs" / f"{name}.csv.xz"
    with lzma.open(packed, "wt", preset=9, newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["agent", "game", "seed", *frames])
        writer.writerows([agent, canonical_game(game), *rest] for agent, game, *rest in rows)
    return packed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for name, original in ORIGINALS.items():
        packed = pack(name, folder / original)
        print(f"{packed}: {packed.stat().st_size:,} bytes")
