import numpy as np
import pytest

from distrl.envs import make_separate_emulators
from tests.envs.support import streams_for


@pytest.mark.parametrize("threads", [1, 2])
def test_they_play_the_vector_environments_games_whichever_are_stopped(threads):
    overrides = ["game=breakout", "env.sticky_actions=0.25", "env.max_game_frames=640"]
    together = streams_for(*overrides, count=3)
    apart = streams_for(*overrides, f"env.threads={threads}", count=3, make=make_separate_emulators)
    playing, endings = [0, 1, 2], set()
    for step, actions in enumerate(np.random.default_rng(0).integers(4, size=(500, 3))):
        if step == 200:
            apart.emulators.stop(playing.pop(1))
        ours, theirs = apart.step(actions), together.step(actions)
        np.testing.assert_equal([field[playing] for field in ours], [field[playing] for field in theirs])
        endings |= set(ours.continues[ours.last].tolist())
    assert endings == {True, False}  # Games were cut, and games were lost.
    assert not ours.frame[1].any()
