"""Tiled frames give back every pixel, in little memory."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

import distrl
from distrl.cli import main
from distrl.configs.compose import compose_config
from distrl.configs.games import ATARI_57
from distrl.configs.schema import Config, ReplayConfig
from distrl.envs import EpisodeStreams, make_emulators
from distrl.errors import ReplayOutgrewMemory
from distrl.replay import Replay, buffer, replay_bytes, sizes, tile_table, tiles
from distrl.replay.tiles import TiledFrames
from distrl.runs.checkpoint import Checkpoint
from distrl.stored import Manifest, RunFolder
from tests.support import ATARI, assert_same_run

CPU = torch.device("cpu")
SCREEN = Box(0, 255, (84, 84), np.uint8)
SHAPES = [(84, 84), (3, 64, 64), (4, 10, 10), (3, 13, 17), (7, 5), (1, 1), (2, 4)]
RUN = [*ATARI, "agent=c51", "frames=2400"]


def scenes(random, shape, envs):
    """Pictures that stand still, change in a patch, come back after a while, go blank, or turn to noise."""
    past = [np.zeros((envs, *shape), np.uint8)]
    while True:
        frames, kind = past[-random.integers(1, min(len(past), 20) + 1)].copy(), random.integers(8)
        if kind == 0:
            frames = random.integers(256, size=frames.shape, dtype=np.uint8)
        elif kind == 1:
            frames[random.integers(envs)] = 0
        elif kind < 6:
            frames.reshape(-1)[random.integers(frames.size, size=3)] = random.integers(256)
        past.append(frames)
        yield frames


@pytest.mark.parametrize("forgetful", [False, True], ids=["usual table", "one bucket"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_frame_in_the_ring_reads_as_it_was_written(shape, forgetful, monkeypatch):
    """The ring wraps many times, the store grows from nothing, and places are freed and used again."""
    if forgetful:  # Every tile then has the same hash.
        monkeypatch.setattr(tile_table, "_table_shape", lambda tiles: (1, 4, 11))
    random, space = np.random.default_rng(len(shape)), Box(0, 255, shape, np.uint8)
    frames, stream, played = TiledFrames(space, 7, 3, CPU, new_share=0), scenes(random, shape, 3), []
    for _ in range(150):
        new = [next(stream) for _ in range(random.choice([1, 1, 1, 2, 9]))]
        frames.write(len(played), np.stack(new))
        played += new
        oldest = max(len(played) - 7, 0)
        if random.random() < 0.05:  # As on resuming.
            frames.write(oldest, np.stack(played[oldest:]))
        assert np.array_equal(frames.played(oldest, len(played)), played[oldest:])
        assert not frames.read(torch.tensor([frames.blank_slot])).any()
        assert frames.stored_tiles == len(frames._places[frames._places > 0].unique())
    assert frames.moves > 0


def test_freed_places_are_used_again_so_a_steady_game_stops_growing():
    random, frames = np.random.default_rng(0), TiledFrames(SCREEN, 100, 1, CPU, new_share=0)
    screen, taken = np.zeros((1, 1, 84, 84), np.uint8), []
    for round_ in range(3000):
        screen[..., :6, :24] = random.integers(256, size=(6, 24))
        frames.write(round_, screen)
        taken.append(frames.nbytes)
    assert frames.stored_tiles == 2 * 100 + 1
    assert taken[-1] == taken[200]


def held_bytes(replay):
    parts = [*vars(replay).values(), *vars(replay.sampler).values()]
    return replay.frames.nbytes + sum(part.nbytes for part in parts if isinstance(part, torch.Tensor))


@pytest.mark.parametrize("shape", [(84, 84), (3, 64, 64), (3, 33, 35)], ids=str)
def test_noise_costs_little_more_than_whole_frames_even_while_the_store_grows(shape):
    space, random = Box(0, 255, shape, np.uint8), np.random.default_rng(0)
    replay = Replay(Config(replay=ReplayConfig(capacity=4000)), space, CPU)
    peak = 0
    for round_ in range(2 * replay.frames.rounds):
        moves, old_store = replay.frames.moves, replay.frames._store_of_tiles.nbytes
        replay.frames.write(round_, random.integers(256, size=(1, 8, *shape), dtype=np.uint8))
        peak = max(peak, held_bytes(replay) + old_store * (replay.frames.moves > moves))
    assert 1 < peak / (replay.frames.rounds * 8 * (space.low.nbytes + 22)) < 1.3


def test_a_million_transitions_take_what_is_estimated_for_their_game():
    estimates = {game: sum(replay_bytes(10**6, SCREEN, game)[:2]) for game in ATARI_57}
    assert np.median(list(estimates.values())) < 1e9 and max(estimates.values()) < 2e9
    assert estimates["enduro"] > 2 * estimates["pong"]
    assert sum(replay_bytes(10**6, SCREEN, "tetris")[:2]) == max(estimates.values())
    assert sum(replay_bytes(10**6, SCREEN, "Pictures-v0")[:2]) > 7056e6
    replay = Replay(Config(game="enduro"), SCREEN, torch.device("meta"))
    assert held_bytes(replay) == pytest.approx(estimates["enduro"], rel=0.005)


def test_the_shipped_figures_are_of_this_way_of_storing():
    config = compose_config(["agent=dqn", "game=seaquest", "env.threads=1", "num_envs=2"])
    games, random = EpisodeStreams(make_emulators(config, 2), config.env, seed=0), np.random.default_rng(0)
    frames = TiledFrames(SCREEN, 1000, 2, CPU, new_share=0)
    for round_ in range(1000):
        frames.write(round_, games.step(random.integers(18, size=2)).frame[None])
    # Short play shares less than the longer play that was measured.
    assert 1 < frames.stored_tiles / (2000 * 98) / sizes._random_play()["seaquest"].new_tiles < 3


@pytest.mark.parametrize("settings", [["agent=c51"], ["agent=spr", "env.frame_size=50"]], ids=str)
@pytest.mark.thorough
def test_a_run_that_grows_wraps_and_resumes_learns_the_same_bits_as_with_plain_frames(
    settings, tmp_path, monkeypatch
):
    command = [*RUN, *settings, "learning.update_every_frames=32"]
    distrl.train([*command, f"run_dir={tmp_path}/tiled", "frames=1600"])
    tiled = distrl.train([*command, f"run_dir={tmp_path}/tiled"])
    monkeypatch.setattr(buffer, "is_image", lambda space: False)
    assert_same_run(tiled, distrl.train([*command, f"run_dir={tmp_path}/plain"]))


def noise(rounds):
    return np.random.default_rng(0).integers(256, size=(rounds, 1, 84, 84), dtype=np.uint8)


def test_a_resume_takes_the_stores_size_at_once_and_needs_no_room_to_grow(tmp_path, monkeypatch):
    grown, loaded = (TiledFrames(SCREEN, 1000, 1, CPU, new_share=0.01) for _ in range(2))
    grown.write(0, noise(1000))
    Checkpoint(RunFolder(tmp_path)).save({}, grown, Manifest(1000))
    budget = tiles._SPARED_BYTES + 80 * (grown.room + 1)
    monkeypatch.setattr(tiles, "available_memory", lambda: budget - 80 * loaded.room)
    Checkpoint(RunFolder(tmp_path)).load_frames(loaded)
    assert np.array_equal(loaded.played(0, 1000), noise(1000))


def test_a_guess_at_the_full_size_leaves_half_of_the_free_memory(monkeypatch):
    monkeypatch.setattr(tiles, "available_memory", lambda: tiles._SPARED_BYTES + 80 * 100_000)
    frames = TiledFrames(SCREEN, 100_000, 1, CPU, new_share=0)
    for round_, frame in enumerate(noise(10)):
        frames.write(round_, frame[None])
    assert frames.room == 50_000


@pytest.mark.parametrize("refuses", [(torch.Tensor, "new_empty"), (tile_table.TileTable, "grow")])
def test_an_allocation_that_is_refused_counts_as_outgrowing_and_loses_no_frame(refuses, monkeypatch):
    frames = TiledFrames(SCREEN, 100, 1, CPU, new_share=0.1)
    frames.write(0, noise(9))
    monkeypatch.setattr(*refuses, lambda *arguments: torch.empty(2**58))
    with pytest.raises(ReplayOutgrewMemory):
        frames.make_room()
    assert np.array_equal(frames.played(0, 9), noise(9))


@pytest.mark.thorough
def test_a_run_that_outgrows_its_memory_saves_says_so_and_resumes_with_more(tmp_path, monkeypatch, capsys):
    command = ["train", *RUN, "game=enduro", "replay.capacity=600", "checkpoint.every_frames=100000"]
    assert main([*command, f"run_dir={tmp_path}/whole"]) == 0  # The estimate needs some memory too.
    capsys.readouterr()
    with monkeypatch.context() as short:
        short.setattr(buffer, "expected_shares", lambda game: sizes.Shares(0.05, 0))
        short.setattr(tiles, "available_memory", lambda: 10**6)
        assert main([*command, f"run_dir={tmp_path}/short"]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        record, manifest = (
            RunFolder(tmp_path / "short").read_record(),
            RunFolder(tmp_path / "short").read_manifest(),
        )
        assert "outgrown its memory" in line and "outgrown its memory" in record.error
        assert 0 < record.frames < 2400 and f"checkpoint at {record.frames:,} frames is kept" in line

        assert main([*command, f"run_dir={tmp_path}/short"]) == 1
        assert "outgrown its memory" in capsys.readouterr().err
        assert RunFolder(tmp_path / "short").read_manifest().segments == manifest.segments
    assert main([*command, f"run_dir={tmp_path}/short"]) == 0
    assert_same_run(tmp_path / "short", tmp_path / "whole")
