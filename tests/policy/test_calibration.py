import json
import shutil
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete

import distrl
from distrl.cli import main
from distrl.configs.compose import compose_config
from distrl.envs import Timestep
from distrl.errors import DistrlError
from distrl.maths import Particles
from distrl.policy.calibration import LEVELS, Tally, calibrate
from distrl.policy.evaluation import Evaluator
from distrl.stored import RunFolder
from tests.support import CARTPOLE


class TwoTosses(gymnasium.Env):
    """Each toss pays ±3, clipped to ±1. With γ = 0.5, the return is ±1 ± 0.5, and then ±1."""

    observation_space = Box(0, 2, (1,))
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.tosses = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.tosses += 1
        return (
            np.full(1, self.tosses, np.float32),
            self.np_random.choice([-3, 3]),
            self.tosses == 2,
            False,
            {},
        )


gymnasium.register("TwoTosses-v0", TwoTosses)
TRUTH = torch.tensor([[-1.5, -0.5, 0.5, 1.5], [-1, -1, 1, 1], [0, 0, 0, 0]])
TRUE_SPREAD = ((1.25 + 1) / 2) ** 0.5


def measured(distort, *overrides):
    settings = ["game=TwoTosses-v0", "learning.discount=0.5", "env.reward_clip=1", "eval.episodes=2000"]
    config = compose_config([*CARTPOLE, *settings, *overrides])

    def predict(observation, action):
        values = distort(TRUTH[observation.flatten().long()])
        return values.mean(-1), Particles(values, torch.full_like(values, 0.25))

    evaluator = Evaluator(config, lambda observation: torch.zeros(len(observation), 2))
    return calibrate(config, evaluator, predict, seed=0, frames=0)[1]


def test_the_true_distributions_are_calibrated():
    found = measured(lambda values: values)
    assert (found.games, found.states, found.states_cut_off) == (2000, 4000, 0)
    assert found.coverage == pytest.approx(LEVELS, abs=0.02)
    assert found.predicted_spread == pytest.approx(TRUE_SPREAD)
    assert found.observed_spread == pytest.approx(TRUE_SPREAD, abs=0.02)
    assert found.bias == pytest.approx(0, abs=0.05)


def test_collapsed_and_shifted_distributions_are_not():
    found = measured(lambda values: values / 10 + 0.25)
    assert found.coverage == [0] * len(LEVELS)
    assert found.predicted_spread == pytest.approx(TRUE_SPREAD / 10)
    assert found.observed_spread == pytest.approx(TRUE_SPREAD, abs=0.02)
    assert found.bias == pytest.approx(0.25, abs=0.05)


def test_games_that_are_all_cut_short_give_a_message():
    with pytest.raises(DistrlError, match="cut short"):
        measured(lambda values: values, "env.max_game_frames=1", "eval.episodes=3")


def tallied(steps):
    """A step is its reward, whether the return continues, and whether the game is over."""
    tally = Tally(compose_config(["learning.discount=0.5"]), envs=1)
    for reward, continues, last in np.array(steps)[..., None]:
        timestep = Timestep(None, reward, continues == 1, None, last == 1, None, None)
        tally.add(timestep, np.array([True]), torch.zeros(1), Particles(torch.zeros(1, 1), torch.ones(1, 1)))
    found = tally.measures()
    return (-found.errors).tolist(), found.cut_off


def test_a_lost_life_ends_the_return():
    steps = [(0, 1, 0), (1, 1, 0), (7, 0, 0), (1, 0, 1), (0, 1, 0), (-1, 0, 1)]
    assert tallied(steps) == ([1.5, 1, 1, -1], 0)


def test_states_near_a_cut_are_left_out_by_their_step_and_not_by_how_their_game_ended():
    lost = [(0, 1, 0), (1, 1, 0), (1, 1, 0), (1, 0, 1)]
    cut = [(0, 1, 0), *[(1, 1, 0)] * 7, (1, 1, 1)]
    # 0.5⁷ is under 1%, so a cut at step 8 keeps steps 0 and 1 of each game.
    assert tallied(lost + cut) == ([1.75, 1.5, 2 - 0.5**7, 2 - 0.5**6], 1 + 6)


@pytest.mark.parametrize("agent", ["dqn", "er_dqn", "iqn", "s51"])
@pytest.mark.thorough
def test_the_command_plays_the_same_games_and_saves_what_it_prints(agent, tmp_path, capsys):
    run = distrl.train([*CARTPOLE, f"agent={agent}", "frames=90", f"run_dir={tmp_path}"])
    outputs = []
    for options in (["--json"], ["--json", "--calibration"], ["--calibration"]):
        capsys.readouterr()
        assert main(["evaluate", str(run), *options]) == 0
        outputs.append(capsys.readouterr().out)
    plain, calibrated = map(json.loads, outputs[:2])
    saved = RunFolder(run).read_calibration()
    assert calibrated == plain | {"calibration": vars(saved)}
    assert (saved.frames, saved.states) == (90, sum(plain["returns"]))
    assert (saved.predicted_spread == 0) == (agent == "dqn")
    assert f"{saved.bias:+.3f}" in outputs[2]


def test_a_run_in_progress_is_labelled_with_the_frames_of_its_last_save(tmp_path):
    folder = RunFolder(distrl.train([*CARTPOLE, "frames=96", f"run_dir={tmp_path}"]))
    folder.write_record(replace(folder.read_record(), status="running", frames=150, total_frames=200))
    assert main(["evaluate", str(tmp_path), "--calibration"]) == 0
    assert folder.read_calibration().frames == 96


def test_a_finished_run_is_labelled_without_its_checkpoint(tmp_path):
    folder = RunFolder(distrl.train([*CARTPOLE, "frames=96", f"run_dir={tmp_path}"]))
    shutil.rmtree(folder.checkpoint_dir)
    assert main(["evaluate", str(tmp_path), "--calibration"]) == 0
    assert folder.read_calibration().frames == 96


@pytest.mark.parametrize("change", ["--epsilon=1", "--epsilon=0", "eval.epsilon=1"])
def test_another_way_of_playing_leaves_the_saved_result_alone(change, tmp_path):
    folder = RunFolder(distrl.train([*CARTPOLE, "frames=96", "eval.epsilon=0.5", f"run_dir={tmp_path}"]))
    assert main(["evaluate", str(tmp_path), "--calibration"]) == 0
    own = folder.read_calibration()
    assert main(["evaluate", str(tmp_path), "--calibration", change]) == 0
    assert folder.read_calibration() == own


def test_another_way_of_acting_is_refused(tmp_path, capsys):
    assert main(["evaluate", str(tmp_path), "--calibration", "--risk", "cvar:0.5"]) == 2
    assert "takes no --risk" in capsys.readouterr().err
