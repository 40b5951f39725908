"""The CartPole and Acrobot experiments: their settings, their search, and their verdicts."""

from itertools import product

import pandas as pd
import pytest
import torch

from distrl.configs.compose import compose_config
from distrl.envs import make_emulators
from distrl.errors import DistrlError
from distrl.lab.experiments.keys import GAMES, ControlSettings, SearchSettings
from distrl.lab.experiments.lyle import lite_agents, step_sizes
from distrl.lab.experiments.lyle.lite_runs import METHODS, Curve, Problem, learning_curve, overrides
from distrl.lab.experiments.lyle.step_sizes import STORED, best_step_size, climb, read_search
from distrl.lab.tabular.updates import descend
from distrl.maths.particles import equally_weighted
from distrl.training.build import build_agent, build_network

CARTPOLE = Problem("CartPole-v1", "fourier", 4)


@pytest.mark.parametrize(
    ("game", "order", "features"),
    [(GAMES[0], 1, 15), (GAMES[0], 2, 80), (GAMES[0], 3, 255), (GAMES[0], 4, 624), (GAMES[1], 4, 15_624)],
)
def test_dqn_lite_is_linear_in_the_papers_number_of_features(game, order, features):
    problem = Problem(game, "fourier", order)
    config = compose_config(overrides(problem, "DQN-lite"))
    emulators = make_emulators(config, 1)
    network = build_network(config, build_agent(config), emulators)
    assert problem.features == features
    assert sum(weights.numel() for weights in network.parameters()) == (features + 1) * emulators.num_actions


@pytest.mark.parametrize(("network", "optimizer"), [("fourier", "sgd"), ("mlp", "adam")])
@pytest.mark.parametrize("method", METHODS)
def test_the_papers_settings_reach_the_trainer(method, network, optimizer):
    config = compose_config(overrides(CARTPOLE._replace(network=network), method))
    learning = config.learning
    assert (config.replay.capacity, learning.batch_size) == (50_000, 128)
    assert learning.target_every_frames == 10 * learning.update_every_frames
    assert (config.optimizer.name, config.optimizer.max_grad_norm) == (optimizer, None)


def test_dqn_lites_loss_is_squared():
    agent = build_agent(compose_config(overrides(CARTPOLE, "DQN-lite")))
    assert agent.loss(torch.zeros(1), equally_weighted(torch.tensor([100.0]))) == 100**2 / 2


def test_s51_lite_with_the_cdf_moves_its_mean_as_dqn_lite_does(generator):
    """Proposition 6, on the agent itself. Its atoms are c = 2 apart, so α′ = α / 4."""
    agent = build_agent(compose_config(overrides(CARTPOLE, "S51-lite (CDF)")))
    outputs = torch.randn(agent.num_statistics, generator=generator)
    returns = 100 * torch.rand(7, generator=generator)
    updated = descend(lambda outputs: agent.loss(outputs, equally_weighted(returns)), outputs, 0.5 / 4)
    halfway = (agent.mean(outputs) + returns.mean()).item() / 2
    assert agent.mean(updated).item() == pytest.approx(halfway, abs=0.001)


def test_a_run_that_diverges_scores_worst_and_leaves_only_its_curve(tmp_path):
    curve = learning_curve(CARTPOLE, "DQN-lite", 1e6, ControlSettings(updates=60), 0, tmp_path)
    assert curve.diverged
    assert curve.scores[0] > 0 == curve.scores[-1]
    assert [file.suffix for file in tmp_path.iterdir()] == [".json"]


@pytest.mark.thorough
def test_the_shortest_run_makes_all_of_the_most_evaluations(tmp_path):
    size = ControlSettings(updates=8, evaluations=64)
    curve = learning_curve(CARTPOLE._replace(order=1), "DQN-lite", 0.001, size, 0, tmp_path)
    assert curve.steps == list(range(16, 1_025, 16))
    assert min(curve.scores) > 0  # One that was missed would have the worst score.


@pytest.mark.parametrize("peak", [-4, 0, 3])
def test_the_search_climbs_to_a_peak_and_one_rung_past_it(peak):
    scores = climb(lambda rung: -abs(rung - peak), first=0)
    assert sorted(scores) == list(range(min(peak, 0) - 1, max(peak, 0) + 2))


def test_the_search_ends_on_a_plateau_and_on_an_endless_slope():
    assert len(climb(lambda rung: 0, first=0)) == 3
    assert len(climb(lambda rung: rung, first=0)) == 8


@pytest.mark.parametrize(("order", "tried"), [(2, [1e-3, 3e-3, 1e-2]), (4, [3e-5, 1e-4, 3e-4])])
def test_the_search_starts_lower_on_a_larger_basis(order, tried, monkeypatch, tmp_path):
    """If its first three step sizes all diverged, they would tie and end it."""
    monkeypatch.setattr(step_sizes, "learning_curve", lambda *_: Curve([1], [-500], True))
    settings = SearchSettings(games=[GAMES[1]], networks=["fourier"], acrobot_order=order, workers=1)
    search = step_sizes.measure(settings, tmp_path)["search"]
    assert list(search[search.method == "DQN-lite"].step_size) == tried


def test_the_best_step_size_is_kept_for_fewer_features_and_scaled_for_more():
    searched = CARTPOLE._replace(order=2)
    search = pd.DataFrame(
        {**searched._asdict(), "method": "DQN-lite", "step_size": step_size, "score": score}
        for step_size, score in [(0.1, 50), (0.3, 90), (1, 10)]
    )
    found = [best_step_size(search, CARTPOLE._replace(order=order), "DQN-lite") for order in (1, 2, 4)]
    assert found == pytest.approx([0.3, 0.3, 0.3 * 80 / 624])
    with pytest.raises(DistrlError, match="nothing for C51-lite on CartPole"):
        best_step_size(search, CARTPOLE, "C51-lite")


def test_the_stored_search_tried_several_step_sizes_for_everything():
    tried = read_search(STORED).value_counts(["game", "network", "method"])
    for game, network, method in product(GAMES, ("fourier", "mlp"), METHODS):
        assert tried[game, network, method] >= 3


@pytest.mark.parametrize(("dqn_lead", "holds"), [(50, True), (1, None), (-50, False)])
def test_a_verdict_follows_the_data_and_needs_more_than_noise(dqn_lead, holds):
    curves = pd.DataFrame(
        {**CARTPOLE._asdict(), "method": method, "seed": seed, "diverged": False, "step": 1}
        | {"score": 100 + noise + dqn_lead * (method == "DQN-lite")}
        for method in METHODS
        for seed, noise in enumerate([-5, 0, 5])
    )
    claim = lite_agents.judge({"curves": curves})[0]
    assert "DQN learns more quickly" in claim.paper
    assert claim.holds is holds


def test_a_search_saved_by_a_spreadsheet_reads_the_same(tmp_path):
    saved = tmp_path / "search.csv"
    saved.write_text(STORED.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_search(saved).equals(read_search(STORED))


def test_one_seed_gets_no_interval_and_no_verdict():
    curves = pd.DataFrame(
        {**CARTPOLE._asdict(), "method": method, "seed": 0, "diverged": False, "step": 1, "score": score}
        for method, score in zip(METHODS, (200, 30, 20, 10), strict=True)
    )
    claim = lite_agents.judge({"curves": curves})[0]
    assert claim.holds is None
    assert "DQN-lite 200" in claim.measured
    assert "±" not in claim.measured
