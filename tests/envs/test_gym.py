"""Gymnasium environments with images, and a user's own."""

import gymnasium
import numpy as np
import pytest
import yaml
from gymnasium.spaces import Box, Dict, Discrete, Sequence, Tuple

import distrl
from distrl.cli import main
from distrl.configs.checks import check_config
from distrl.configs.compose import compose_config
from distrl.envs import make_emulators
from distrl.errors import DistrlError
from distrl.stored import RunFolder
from tests.envs.support import streams_for
from tests.support import MISSING, assert_same_run, edit_stored_config, start_command

SHORT = ["frames=96", "learning.start_frames=64", "learning.batch_size=4", "num_envs=2", "replay.capacity=99"]
SHORT += ["eval.episodes=1", "env.max_game_frames=20", "device=cpu", "network.hidden=[8]"]

CORRIDOR = """
import pathlib

import gymnasium
import numpy as np

pathlib.Path(__file__).with_name("imported").touch()


class Corridor(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}
    observation_space = gymnasium.spaces.Box(0, 255, (5, 7, 3), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return self.render(), {}

    def step(self, action):
        self.place += action
        return self.render(), 1.0, self.place == 6, False, {}

    def render(self):
        image = np.zeros((5, 7, 3), np.uint8)
        image[2, self.place, 1] = 255
        return image


gymnasium.register("Corridor-v0", Corridor)
"""


@pytest.fixture
def game_showing(monkeypatch):
    def register(space, observation=None):
        class Still(gymnasium.Env):
            observation_space, action_space = space, Discrete(2)

            def reset(self, *, seed=None, options=None):
                return observation, {}

            def step(self, action):
                return observation, 1.0, False, False, {}

        spec = gymnasium.envs.registration.EnvSpec("Still-v0", Still)
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return "game=Still-v0"

    return register


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((6, 8), (0, 1)),
        ((6, 8, 3), (2, 0, 1)),
        ((3, 6, 8), (0, 1, 2)),
        ((6, 6, 9), (2, 0, 1)),
        ((6, 6, 6), (2, 0, 1)),
        ((9, 6, 6), (0, 1, 2)),
    ],
)
def test_an_images_channels_come_first(shape, axes, game_showing):
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    frame = streams_for(game_showing(Box(0, 255, shape, np.uint8), image)).timestep.frame[0]
    np.testing.assert_array_equal(frame, image.transpose(axes), strict=True)


@pytest.mark.parametrize(
    ("space", "image", "frame"),
    [
        (Box(0, 1, (1, 2), bool), [[False, True]], [[0, 255]]),
        (Box(0, 5, (1, 3), np.int64), [[0, 1, 5]], [[0, 51, 255]]),
        (Box(-1, 1, (32, 32), np.float32), [[-1, -0.6, 1, 1] * 8] * 32, [[0, 51, 255, 255] * 8] * 32),
    ],
)
def test_an_images_bounds_become_those_of_a_byte(space, image, frame, game_showing):
    assert streams_for(game_showing(space, np.array(image, space.dtype))).timestep.frame[0].tolist() == frame


LIMIT = np.finfo(np.float32).max
CUE = [[0, 1], [0.5, 0], [3000, -1]]


@pytest.mark.parametrize(
    ("space", "observation", "frame"),
    [
        *((Box(-bound, bound, (3, 2)), CUE, [0, 1, 0.5, 0, 3000, -1]) for bound in (1, 1000, LIMIT, np.inf)),
        (Box(-1000, 1000, (40, 40)), np.eye(40), np.eye(40).ravel().tolist()),
        (Box(-1, 1, (30, 8)), np.full((30, 8), 2**-10), [2**-10] * 240),
        (Dict(a=Box(0, 5, (2,), np.int64)), {"a": [0.25, 0.75]}, [0.25, 0.75]),
        (Box(0, 9999, (1, 2), np.int64), [[1, 2]], [1, 2]),
        (Box(0, 1, (1, 1, 1, 2)), [[[[0.25, 1]]]], [0.25, 1]),
        (Box(0, 1, ()), 0.25, [0.25]),
        (Discrete(3, start=5), 6, [0, 1, 0]),
        (Dict(a=Discrete(2), b=Box(0, 1, (1,))), {"a": 1, "b": np.array([7.5])}, [0, 1, 7.5]),
        (Tuple([Discrete(2), Discrete(2)]), (0, 1), [1, 0, 0, 1]),
    ],
)
def test_whatever_is_no_picture_keeps_its_values(space, observation, frame, game_showing):
    assert streams_for(game_showing(space, observation)).timestep.frame[0].tolist() == frame


def test_a_run_from_before_format_3_keeps_its_rounded_observations(game_showing, tmp_path):
    command = ["agent=dqn", game_showing(Box(-1000, 1000, (3, 2)), CUE), *SHORT, f"run_dir={tmp_path}"]
    distrl.train([*command, "frames=80", "env.any_box_is_image=true"])
    keys = [key for key in RunFolder(tmp_path).read_config()["given"]["keys"] if "any_box" not in key]
    edit_stored_config(
        tmp_path, {"first_format": MISSING, "env.any_box_is_image": MISSING, "given.keys": keys}
    )
    assert distrl.make_env(distrl.load_policy(distrl.train(command))).reset()[0].dtype == np.uint8
    assert RunFolder(tmp_path).read_record().bit_exact


def test_frozen_lake_trains(tmp_path):
    run = distrl.train(["agent=dqn", "game=FrozenLake-v1", *SHORT, f"run_dir={tmp_path}"])
    assert distrl.load_policy(run).action_values(np.eye(16)).shape == (16, 4)


@pytest.mark.parametrize(
    ("space", "observation", "reason"),
    [
        (Sequence(Discrete(2)), (), "neither an image nor"),
        (Discrete(10**7), 0, "neither an image nor"),
        (Discrete(3), -1, "not in Discrete"),
        (Dict(a=Discrete(2)), {"b": 0}, "not in Dict"),
        (Box(0, 1, (3,)), 0.5, "has shape"),
        (Box(0, 1, (2,)), [0, np.nan], "not finite"),
        (Box(0, 1, (2,)), ["a", "b"], "cannot be read"),
        (Box(0, 1, (32, 32)), np.full((32, 32), 255.0), "outside the bounds"),
        (Box(0, 1, (32, 32)), np.full((32, 32), np.nan), "not finite"),
        (Dict(a=Box(0, 5, (1,), np.int64)), {"a": [np.nan]}, "not finite"),
        (Box(0, 5, (1, 2), np.int64), [[0.5, 1]], "fractions"),
    ],
)
def test_other_observations_get_the_reason(space, observation, reason, game_showing):
    with pytest.raises(DistrlError, match=f"Still-v0.*{reason}"):
        streams_for(game_showing(space, observation))


SEEN = np.array([0.1, 0.5, 0.9], np.float32)


@pytest.mark.parametrize(
    ("method", "function", "words"),
    [
        ("reset", lambda self, seed=None, options=None: SEEN, "must return (observation, info)"),
        ("reset", lambda self: (SEEN, {}), "seed=None"),
        ("step", lambda self, action: (SEEN, 0, False, {}), "terminated, truncated"),
        ("step", lambda self, action: None, "terminated, truncated"),
        ("step", lambda self, action: (SEEN, np.nan, False, False, {}), "reward nan"),
        ("step", lambda self, action: (SEEN, None, False, False, {}), "reward None"),
        ("step", lambda self, action: (SEEN * np.inf, 0, False, False, {}), "not finite"),
    ],
)
def test_a_broken_environment_stops_the_run_and_is_named(
    method, function, words, game_showing, tmp_path, capsys
):
    game = game_showing(Box(0, 1, (3,)), SEEN)
    setattr(gymnasium.registry["Still-v0"].entry_point, method, function)
    assert main(["train", "agent=dqn", game, *SHORT, f"run_dir={tmp_path}"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "Still-v0" in line and words in line


def test_an_error_in_the_users_own_code_keeps_its_traceback(game_showing):
    game = game_showing(Box(0, 1, (3,)), SEEN)
    gymnasium.registry["Still-v0"].entry_point.step = lambda self, action: int("x")
    with pytest.raises(ValueError, match="invalid literal"):
        streams_for(game).step(np.zeros(1, int))


def test_a_huge_penalty_is_no_rollover_outside_atari(game_showing):
    game = game_showing(Box(0, 1, (3,)), SEEN)
    gymnasium.registry["Still-v0"].entry_point.step = lambda self, action: (SEEN, -999_999, False, False, {})
    timestep = streams_for(game).step(np.zeros(1, int))
    assert timestep.reward[0] == -999_999 and not timestep.rolled_over[0]


def test_a_missing_module_or_id_is_named():
    with pytest.raises(DistrlError, match="cannot import nowhere"):
        streams_for("game=nowhere:Maze-v0")
    with pytest.raises(DistrlError, match="Did you mean CartPole"):
        streams_for("game=gymnasium:CartPool-v1")


def test_a_seed_decides_a_minatar_game_whatever_was_played_before():
    emulators = streams_for("game=MinAtar/Breakout-v1").emulators

    def frames_after(action, seed):
        emulators.step(np.array([action]))
        emulators.reset(np.ones(1, bool), [seed])
        return emulators.step(np.array([0])).frame

    for seed in range(30):  # One first action in ten is sticky.
        np.testing.assert_array_equal(frames_after(1, seed), frames_after(2, seed))


@pytest.mark.parametrize("agent", ["c51", "spr"])
@pytest.mark.thorough
def test_minatar_resumes_exactly_and_its_policy_takes_stacks_of_channels(agent, tmp_path):
    overrides = [f"agent={agent}", "game=MinAtar/Breakout-v1", "env.frame_stack=2", *SHORT]
    overrides += ["eval.every_frames=80"]
    whole = distrl.train([*overrides, f"run_dir={tmp_path}/whole"])
    distrl.train([*overrides, "frames=80", f"run_dir={tmp_path}/resumed"])
    assert_same_run(whole, distrl.train([*overrides, f"run_dir={tmp_path}/resumed"]))
    assert distrl.load_policy(whole).action_values(np.zeros((5, 2, 4, 10, 10), np.uint8)).shape == (5, 3)


@pytest.mark.thorough
def test_a_users_game_trains_from_its_folder_and_is_imported_again_only_with_trust(tmp_path, capsys):
    (tmp_path / "corridors.py").write_text(CORRIDOR)
    training = start_command("train", "agent=dqn", "game=corridors:Corridor-v0", *SHORT, cwd=tmp_path)
    assert "Finished" in training.communicate()[0]
    (tmp_path / "imported").unlink()
    run = tmp_path / "runs/corridors-Corridor-v0/dqn-control-seed0"
    assert "corridors" in (run / "run.json").read_text()  # Its fingerprint.

    watch = ["watch", str(run), "--out", f"{tmp_path}/film.gif", "--seconds", "0.05"]
    assert main(["scores", str(run)]) == main(["status", str(run)]) == 0
    assert main(["evaluate", str(run)]) == main(watch) == 2
    assert capsys.readouterr().err.count("--trust-code") == 2
    assert not (tmp_path / "imported").exists()
    assert main(["evaluate", str(run), "--trust-code"]) == main([*watch, "--trust-code"]) == 0


@pytest.mark.thorough
def test_a_sweep_gives_each_kind_of_game_its_preset_and_finds_a_users_module(tmp_path):
    (tmp_path / "corridors.py").write_text(CORRIDOR)
    games = "games=corridors:Corridor-v0,MinAtar/Breakout-v1"
    sweep = start_command("benchmark", "agents=dqn", games, *SHORT, "sweep_dir=sweep", cwd=tmp_path)
    output = sweep.communicate()[0]
    assert sweep.returncode == 0, output
    configs = [yaml.safe_load(file.read_text()) for file in (tmp_path / "sweep").rglob("config.yaml")]
    assert {config["game"]: config["preset"] for config in configs} == {
        "corridors:Corridor-v0": "control",
        "MinAtar/Breakout-v1": "minatar",
    }


def with_kwargs(game, **kwargs):
    config = compose_config([f"game={game}"])
    config.env.kwargs = kwargs
    check_config(config)
    return make_emulators(config, 1)


def test_kwargs_reach_the_environment_at_every_seed():
    lake = with_kwargs("FrozenLake-v1", desc=["SG"], is_slippery=False)
    for seed in range(5):
        lake.reset(np.ones(1, bool), [seed])
        outcome = lake.step(np.array([2]))
        assert outcome.frame.tolist() == [[0, 1]] and outcome.reward == 1 and outcome.terminated


@pytest.mark.parametrize(
    ("game", "kwargs", "message"),
    [
        ("pong", {"mode": 1}, "env.kwargs.mode has no effect on pong, which is an Atari game"),
        ("FrozenLake-v1", {"slipery": False}, r"kwargs.slipery=False: .* keyword argument 'slipery'$"),
        ("FrozenLake-v1", {"map_name": "5x5"}, r"with env.kwargs.map_name=5x5: KeyError: '5x5'$"),
        ("FrozenLake-v1", {"desc": [b"SG"]}, "env.kwargs.desc must be text, a finite number"),
        ("FrozenLake-v1", {"success_rate": float("nan")}, "env.kwargs.success_rate must be text"),
    ],
)
def test_bad_kwargs_get_a_short_message(game, kwargs, message):
    with pytest.raises(DistrlError, match=message):
        with_kwargs(game, **kwargs)
