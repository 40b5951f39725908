"""`distrl.make_env`"""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import distrl
from distrl.errors import DistrlError
from distrl.policy.playback import evaluator_for
from tests.support import ATARI


@pytest.mark.parametrize("game", ["game=pong", "game=pong env.mode=1", "game=MinAtar/Freeway-v1"])
def test_it_keeps_gymnasiums_contract(game):
    check_env(distrl.make_env(game.split()), skip_render_check=True, skip_close_check=True)


@pytest.mark.parametrize("blanks", [False, True])
def test_its_observations_are_those_that_the_agent_acts_on(blanks, tmp_path):
    same_starts = [
        "env.max_noops=0",
        "env.sticky_actions=0",
        "eval.epsilon=1",
        f"env.life_loss_blanks_stack={blanks}",
    ]
    policy = distrl.load_policy(distrl.train([*ATARI, *same_starts, "frames=8", f"run_dir={tmp_path}"]))
    evaluator, env = evaluator_for(policy, "mean"), distrl.make_env(policy, render_mode="rgb_array")
    (observation, info), score, is_over = env.reset(), 0, False
    assert info == {"lives": 5} and env.render().shape == (210, 160, 3)
    at_lost_lives = []
    for timestep, _ in evaluator.play(seed=0):
        at_lost_lives += [observation[:-1].any()] * (not timestep.continues[0])
        np.testing.assert_array_equal(observation, evaluator.actor.observation[0])
        assert (score, is_over) == (timestep.score[0], timestep.last[0])
        if not is_over:
            observation, reward, terminated, truncated, _ = env.step(evaluator.actor.actions()[0])
            score, is_over = score + reward, terminated or truncated
    assert set(at_lost_lives) == {not blanks}
    with pytest.raises(DistrlError, match="call reset"):
        env.step(0)
    env.reset()
    assert not env.step(policy.actions(observation[None])[0])[3]
    with pytest.raises(DistrlError, match=r"Discrete\(4\), not 4"):
        env.step(4)
