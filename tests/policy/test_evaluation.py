import numpy as np
import pytest
import torch

import distrl
from distrl.configs.compose import compose_config
from distrl.envs.atari import AtariEmulators
from distrl.envs.gym import GymEnv
from distrl.policy.evaluation import Evaluator
from distrl.replay import Replay
from distrl.runs.trials.memory import footprint
from distrl.training.auto import resolve_auto
from tests.support import ATARI, CARTPOLE, same_tensors, weights_of


def always_first_action(observation):
    return torch.tensor([1.0, 0.0]).expand(len(observation), 2)


def evaluator_for(*overrides):
    return Evaluator(compose_config([*CARTPOLE, *overrides]), always_first_action)


@pytest.mark.parametrize("episodes", [1, 8, 21])
def test_exactly_the_games_asked_for_are_played(episodes):
    assert len(evaluator_for(f"eval.episodes={episodes}").evaluate(seed=0).returns) == episodes


def test_every_game_that_starts_is_finished_and_none_starts_late():
    assert len(evaluator_for("eval.episodes=null", "eval.frames=1").evaluate(seed=0).returns) == 8
    returns = evaluator_for("eval.episodes=null", "eval.frames=300").evaluate(seed=0).returns
    assert min(returns) >= 8  # The pole takes at least this long to fall.
    assert 300 <= sum(returns) + len(returns) <= 300 + 8 * (max(returns) + 1)


def test_an_emulator_whose_games_no_longer_count_is_not_stepped(monkeypatch):
    steps, receive = [], GymEnv.receive
    monkeypatch.setattr(GymEnv, "receive", lambda self: steps.append(self) or receive(self))
    returns = evaluator_for("eval.episodes=8", "eval.epsilon=1").evaluate(seed=0).returns
    assert len(steps) == sum(returns) < 8 * max(returns)


def test_a_seed_replays_the_same_games_even_after_an_interruption():
    evaluator = evaluator_for("eval.epsilon=0.5", "eval.episodes=20")
    first = evaluator.evaluate(seed=1)
    abandoned = evaluator.play(seed=1)
    next(abandoned)
    assert evaluator.evaluate(seed=1) == first != evaluator.evaluate(seed=2)


@pytest.mark.parametrize(
    ("budget", "asked"), [(["eval.episodes=30"], " of 30"), (["eval.episodes=null", "eval.frames=300"], "")]
)
def test_the_episodes_that_have_ended_are_reported(budget, asked):
    config = compose_config([*CARTPOLE, "eval.num_envs=1", *budget])
    reports = []
    returns = Evaluator(config, always_first_action, report=reports.append).evaluate(seed=0).returns
    ends = np.cumsum(np.add(returns, 1))  # A game's last frame takes a round too.
    assert reports[:3] == [
        f"evaluating: {(ends <= frames).sum()}{asked} episodes ended in {frames} frames"
        for frames in (0, 100, 200)
    ]


def test_a_policy_that_never_fires_is_cut_off():
    config = compose_config(["game=breakout", "device=cpu", "eval.episodes=1", "env.max_game_frames=400"])
    assert Evaluator(config, always_first_action).evaluate(seed=0).returns == [0]


def test_saving_logging_and_evaluating_do_not_change_what_is_learnt(tmp_path):
    often = distrl.train(
        [*CARTPOLE, "agent=rainbow", "exploration.initial_epsilon=0.5", f"run_dir={tmp_path}/often"]
    )
    rarely = [f"{section}.every_frames=9999" for section in ("eval", "checkpoint", "log")]
    never = distrl.train(
        [*CARTPOLE, "agent=rainbow", "exploration.initial_epsilon=0.5", *rarely, f"run_dir={tmp_path}/never"]
    )
    assert same_tensors(weights_of(often), weights_of(never))
    assert [row.frames for row in distrl.read_results(never)] == [600]


def test_a_score_that_rolls_over_is_counted_in_full_and_recorded(tmp_path, monkeypatch, capsys):
    """Every step of this Asterix earns 50, and its counter wraps each time."""
    receive, add, learnt = AtariEmulators.receive, Replay.add, set()
    monkeypatch.setattr(
        AtariEmulators, "receive", lambda self: receive(self)._replace(reward=np.full(self.count, -999_950))
    )
    settings = [*ATARI, "game=asterix", "agent=dqn", "frames=64", "env.max_game_frames=40"]
    footprint(resolve_auto(compose_config(settings)))  # This plays a made-up game once, which must not count.
    monkeypatch.setattr(
        Replay, "add", lambda self, reward, *rest: (learnt.update(reward.tolist()), add(self, reward, *rest))
    )
    (result,) = distrl.read_results(distrl.train([*settings, f"run_dir={tmp_path}"]))
    assert (result.eval_return, result.score_rollover, learnt) == (500, True, {0, 50})
    assert "too low" not in " ".join(distrl.scores(tmp_path)["warnings"])
    env = distrl.make_env(settings)
    env.reset()
    assert env.step(0)[1] == 50
