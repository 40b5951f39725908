"""Our frames against Gymnasium's reference preprocessing."""

import numpy as np
import pytest
from ale_py import AtariEnv
from gymnasium.wrappers import AtariPreprocessing

from tests.envs.support import streams_for


def reference_frames(game, actions, **options):
    """It has no time limit, at which it would not read the screen either."""
    bare = AtariEnv(game, obs_type="grayscale", frameskip=1, repeat_action_probability=0, **options)
    env = AtariPreprocessing(bare, noop_max=0)
    return np.array([env.reset(seed=0)[0], *(env.step(action)[0] for action in actions)])


@pytest.mark.parametrize(("game", "limit"), [("freeway", 400), ("freeway", 398), ("space_invaders", 400)])
def test_every_frame_up_to_the_cut_is_the_references(game, limit):
    games = streams_for(f"game={game}", "env.max_noops=0", f"env.max_game_frames={limit}", count=2)
    actions = np.random.default_rng(0).integers(3, size=(100, 2))
    timesteps = [games.timestep, *map(games.step, actions)]

    assert [timestep.last.tolist() for timestep in timesteps] == [[False] * 2] * 100 + [[True] * 2]
    for emulator in range(2):
        ours = np.array([timestep.frame[emulator] for timestep in timesteps])
        np.testing.assert_array_equal(ours, reference_frames(game, actions[:, emulator]))
    following = games.step(actions[0])
    assert following.first.all() and not following.last.any()
    np.testing.assert_array_equal(following.frame, timesteps[0].frame)


@pytest.mark.parametrize(("game", "options"), [("freeway", {"mode": 3}), ("breakout", {"difficulty": 1})])
def test_a_variation_is_the_references_but_for_the_rounding_of_halves(game, options):
    games = streams_for(f"game={game}", "env.max_noops=0", *(f"env.{k}={v}" for k, v in options.items()))
    actions = np.random.default_rng(0).integers(3, size=(30, 1))
    ours = np.array([timestep.frame[0] for timestep in (games.timestep, *map(games.step, actions))], int)
    assert np.abs(ours - reference_frames(game, actions[:, 0], **options)).max() <= 1
    assert np.abs(ours - reference_frames(game, actions[:, 0])).max() > 20
