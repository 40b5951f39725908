import numpy as np
import psutil
import pytest

from distrl.configs.compose import compose_config
from distrl.errors import DistrlError, RunFailed
from tests.envs.support import streams_for


def test_the_usual_mode_plays_as_the_vector_environment_does():
    overrides = ["game=breakout", "env.max_noops=0", "env.max_game_frames=760"]
    plain, vector = streams_for(*overrides, "env.mode=0", count=2), streams_for(*overrides, count=2)
    endings = set()
    for actions in np.random.default_rng(0).integers(4, size=(400, 2)):
        ours, theirs = plain.step(actions), vector.step(actions)
        np.testing.assert_equal(ours[1:], theirs[1:])
        shown = ours.continues | ~ours.last  # Nothing is learnt from the frame at which a game is lost.
        assert np.abs(ours.frame[shown].astype(int) - theirs.frame[shown]).max(initial=0) <= 1
        endings |= set(ours.continues[ours.last].tolist())
    assert endings == {True, False}


def test_a_variation_lasts_from_game_to_game_and_resumes_exactly():
    overrides = ["game=freeway", "env.mode=3", "env.sticky_actions=0.25", "env.max_game_frames=80"]
    overrides += ["env.reseed_every_frames=100"]
    games, resumed = streams_for(*overrides), streams_for(*overrides)
    for actions in np.random.default_rng(0).integers(3, size=(70, 1)):
        games.step(actions)
    resumed.load_state_dict(games.state_dict())
    assert resumed.resumed_exactly and games.state_dict()["reseeds"] == [1]
    assert games.emulators.members[0]._console.cloneState().getCurrentMode() == 3


def test_an_unknown_mode_gets_the_games_own():
    with pytest.raises(DistrlError, match=r"pong has no env\.mode=7: choose from 0, 1$"):
        streams_for("game=pong", "env.mode=7")
    with pytest.raises(DistrlError, match=r"breakout has no env\.difficulty=2: choose from 0, 1$"):
        streams_for("game=breakout", "env.difficulty=2")
    with pytest.raises(DistrlError, match="for Atari games"):
        compose_config(["game=CartPole-v1", "env.mode=1"])


def test_threads_become_processes_that_play_the_same_and_end_with_their_emulators():
    overrides = ["game=freeway", "env.mode=3", "env.sticky_actions=0.25", "env.max_game_frames=80"]
    before = {*psutil.Process().children()}
    here, apart = (streams_for(*overrides, f"env.threads={threads}", count=3) for threads in (1, 2))
    first, second = {*psutil.Process().children()} - before
    for actions in np.random.default_rng(0).integers(3, size=(50, 3)):
        np.testing.assert_equal(apart.step(actions), here.step(actions))
    first.kill()
    with pytest.raises(RunFailed, match="an emulator's process died"):
        apart.step(actions)
    del apart
    assert not second.is_running()
