"""The memory and disk that a game's frames take in the replay buffer, under random play or a trained policy.

Figures are for the papers' 1M transitions. After fewer steps they are scaled up in proportion, which errs
high, because later frames find more of their tiles stored.
"""

import argparse
import csv
import statistics
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
import zstandard
from measuring import print_table

import distrl
from distrl.configs.compose import compose_config
from distrl.configs.games import ATARI_57
from distrl.configs.schema import Config
from distrl.envs import EpisodeStreams, make_emulators
from distrl.replay import Replay, replay_bytes
from distrl.replay.sizes import MEASURED_FILE, Shares
from distrl.replay.tiles import TiledFrames, tiled_bytes, tiles_in
from distrl.training.actor import Actor

CAPACITY = 1_000_000
CPU = torch.device("cpu")
_ROUNDS_A_SEGMENT = 500


def played(config: Config, action_values: Callable[..., torch.Tensor] | None) -> Iterator[np.ndarray]:
    """Each round's frames. A policy explores as it does late in training."""
    emulators, random = make_emulators(config, config.num_envs), np.random.default_rng(0)
    games = EpisodeStreams(emulators, config.env, seed=0)
    actor = action_values and Actor(action_values, emulators, replace(config, device="cpu"))
    while True:
        yield games.timestep.frame.copy()
        if actor:
            actor.choose(games.timestep, 0.01, int(random.integers(2**31)))
        games.step(actor.actions() if actor else random.integers(emulators.num_actions, size=emulators.count))


def measure(game: str, steps: int, action_values: Callable[..., torch.Tensor] | None) -> tuple[Shares, list]:
    """The game's shares, and the GB that its tiles need, that the buffer took, and that it was to take."""
    config = compose_config(["agent=dqn", f"game={game}", "env.threads=1"])
    space = make_emulators(config, 1).frame_space
    frames = Replay(config, space, CPU).frames
    assert isinstance(frames, TiledFrames)
    rounds, compressed = steps // config.num_envs, 0
    stream, compressor = played(config, action_values), zstandard.ZstdCompressor(1)
    for first, last in frames.spans(0, rounds, _ROUNDS_A_SEGMENT):
        segment = np.stack(list(islice(stream, last - first)))
        frames.write(first, segment)
        compressed += len(compressor.compress(segment.data))
    held = min(rounds, frames.rounds) * config.num_envs
    shares = Shares(frames.stored_tiles / held / tiles_in(space), compressed / steps / space.low.nbytes)
    expected = replay_bytes(CAPACITY, space, game)
    needed = sum(tiled_bytes(CAPACITY, space, shares.new_tiles)) + expected.rest_on_disk
    sizes = needed, frames.nbytes + expected.rest_on_disk, expected.device + expected.host
    return shares, [size / 1e9 for size in sizes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", nargs="+", default=ATARI_57, help="to play at random (default: all 57)")
    parser.add_argument("--runs", nargs="+", type=Path, help="play these runs' last networks instead")
    parser.add_argument("--steps", type=int, default=24_000)
    parser.add_argument("--write", action="store_true", help="replace the figures that distrl plans by")
    options = parser.parse_args()
    torch.set_num_threads(1)
    players = [(game, None) for game in options.games]
    if options.runs:
        players = [
            (policy.config.game, policy.action_values) for policy in map(distrl.load_policy, options.runs)
        ]
    measured = {game: measure(game, options.steps, values) for game, values in players}

    rows = {game: [*(100 * share for share in shares), *sizes] for game, (shares, sizes) in measured.items()}
    for name, summary in (("**median**", statistics.median), ("**most**", max)):
        rows[name] = [summary(column) for column in zip(*(rows[game] for game in measured), strict=True)]
    headings = ["game", "new tiles, %", "disk, %", "needed, GB", "taken, GB", "estimate, GB"]
    print_table(headings, [[name, *map(partial(str.format, "{:.2f}"), row)] for name, row in rows.items()])
    if options.write:
        with MEASURED_FILE.open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["game", *Shares._fields])
            writer.writerows(
                [game, *(f"{one:.4f}" for one in shares)] for game, (shares, _) in measured.items()
            )


if __name__ == "__main__":
    main()
