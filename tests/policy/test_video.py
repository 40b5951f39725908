import resource
import sys

import cv2
import imageio.v2 as imageio
import numpy as np
import pytest
from ale_py import AtariEnv
from PIL import Image

import distrl
from distrl.cli import main
from distrl.configs.compose import compose_config
from distrl.configs.shipped import group_options
from distrl.envs import make_rendering_env
from distrl.policy import video
from distrl.policy.picture import Picture
from distrl.policy.playback import evaluate
from distrl.system.outputs import SIGNATURE
from tests.support import ATARI, CARTPOLE, start_command


@pytest.fixture(scope="module")
def atari_run(tmp_path_factory):
    return distrl.train([*ATARI, "agent=c51", "frames=8", f"run_dir={tmp_path_factory.mktemp('atari')}"])


@pytest.mark.parametrize("overrides", [["game=air_raid"], ["game=freeway", "env.mode=0"]])
def test_the_screen_is_the_games_own_in_colour(overrides):
    config = compose_config([*overrides, "env.max_noops=0", "env.max_pool=false"])
    ours, theirs = make_rendering_env(config), AtariEnv(config.game, repeat_action_probability=0)
    ours.reset(np.ones(1, bool), [0])
    theirs.reset(seed=0)
    for action in [1, 2] * 5:
        ours.send([action])
        ours.receive()
        np.testing.assert_array_equal(ours.screen(), theirs.step(action)[0])


def test_a_variations_screen_keeps_the_sprites_that_flicker():
    overrides = ["game=asteroids", "env.max_noops=0"]
    usual, varied = (make_rendering_env(compose_config(overrides + more)) for more in ([], ["env.mode=0"]))
    for env in (usual, varied):
        env.reset(np.ones(1, bool), [0])
        for _ in range(30):
            env.send([0])
            env.receive()
    np.testing.assert_array_equal(varied.screen(), usual.screen())


def test_the_ticks_are_the_values_that_s51_acts_on(tmp_path):
    policy = distrl.load_policy(distrl.train([*CARTPOLE, "agent=s51", "frames=30", f"run_dir={tmp_path}"]))
    (moment,) = video.record(policy, "mean", 0, 0, 0, agent_view=True)
    observation = moment.screen.array()[None]
    assert (policy.distributions(observation).weights < 0).any()
    np.testing.assert_allclose(moment.means, policy.action_values(observation)[0], rtol=1e-4, atol=1e-4)


def test_a_gymnasium_game_plays_at_its_own_rate(tmp_path):
    run = distrl.train([*CARTPOLE, "game=FrozenLake-v1", "agent=dqn", "frames=30", f"run_dir={tmp_path}/run"])
    assert main(["watch", str(run), "--out", f"{tmp_path}/video.mp4", "--seconds", "1", "--agent-view"]) == 0
    with imageio.get_reader(tmp_path / "video.mp4") as reader:
        assert reader.get_meta_data()["fps"] == 4


def test_a_gifs_frames_last_the_nearest_hundredth_of_a_second(atari_run, tmp_path):
    assert main(["watch", str(atari_run), "--out", f"{tmp_path}/video.gif", "--seconds", "0.05"]) == 0
    with Image.open(tmp_path / "video.gif") as gif:
        assert gif.info["duration"] == 70  # A step lasts 66.7 ms.


def test_the_video_is_of_the_episode_that_the_agent_plays_pixel_for_pixel(atari_run):
    policy = distrl.load_policy(atari_run)
    policy.config.eval.epsilon, policy.config.env.max_game_frames = 1, 800
    policy.config.env.max_pool = False
    colour, grey = (video.record(policy, "mean", 3, 0, 30, agent_view) for agent_view in (False, True))
    assert [colour[-1].score] == evaluate(policy, "mean", 3).returns
    for ours, agents in zip(colour[:-1], grey, strict=False):  # ale-py does not redraw a game that is lost.
        shrunk = cv2.resize(
            cv2.cvtColor(ours.screen.array(), cv2.COLOR_RGB2GRAY), (84, 84), interpolation=cv2.INTER_AREA
        )
        np.testing.assert_allclose(shrunk.astype(int), agents.screen.array(), atol=2)
    drawn = Picture("", policy.action_names, colour).draw(colour[-1])
    np.testing.assert_array_equal(drawn[40:460:2, 40:360:2], colour[-1].screen.array())


def test_watch_writes_an_mp4_of_the_length_asked_for(atari_run, tmp_path):
    assert main(["watch", str(atari_run), "--out", f"{tmp_path}/new/video.mp4", "--seconds", "1"]) == 0
    with imageio.get_reader(tmp_path / "new/video.mp4") as reader:
        assert reader.count_frames() == 15


@pytest.mark.parametrize("agent", group_options("agent"))
@pytest.mark.thorough("c51")
def test_watch_draws_every_agents_distributions(agent, tmp_path):
    game = ["game=MinAtar/Breakout-v1", "network=grid", "network.hidden=[16]"]
    game += ["replay.capacity=99"] * (agent != "pqn")
    short = ["frames=8", "eval.episodes=1", "imputation.workers=0", "device=cpu", "num_envs=2"]
    run = distrl.train([*game, *short, f"agent={agent}", f"run_dir={tmp_path}/run"])
    assert main(["watch", str(run), "--out", f"{tmp_path}/video.gif", "--seconds", "0.05"]) == 0
    frames = imageio.mimread(tmp_path / "video.gif")
    red, _, blue = frames[-1][:, -380:, :3].astype(int).transpose(2, 0, 1)
    assert len(frames) == 3
    assert (red - blue > 100).any() and (blue - red > 100).any()  # The chosen action, and the others.


def test_a_game_that_cannot_render_is_shown_as_the_agent_sees_it(tmp_path, monkeypatch, capsys):
    run = distrl.train([*CARTPOLE, "agent=dqn", "frames=30", f"run_dir={tmp_path}/run"])
    monkeypatch.setitem(sys.modules, "pygame", None)
    assert main(["watch", str(run), "--out", f"{tmp_path}/video.mp4", "--seconds", "0.05"]) == 0
    assert capsys.readouterr().err.count("shows what the agent sees") == 1


@pytest.mark.parametrize("name", ["video.mp4", "video.gif"])
@pytest.mark.thorough
def test_a_video_that_does_not_fit_on_the_disk_gets_one_line_and_the_old_one_stays(name, atari_run, tmp_path):
    (tmp_path / name).write_text(SIGNATURE)
    arguments = ["watch", atari_run, "--out", tmp_path / name, "--seconds", "1"]
    watching = start_command(
        *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000,) * 2)
    )
    assert (
        watching.communicate()[0].splitlines()[-1]
        == f"distrl: cannot write {tmp_path / name}: File too large"
    )
    assert watching.returncode == 1
    assert [file.read_text() for file in tmp_path.iterdir()] == [SIGNATURE]
