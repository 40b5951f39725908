from itertools import product

import numpy as np
import pytest
from scipy.stats import binomtest, sem

from distrl.scores.analysis.statistics import aggregate, performance_profile, probability_of_improvement


def games(*rows):
    return [np.array(row, dtype=float) for row in rows]


def test_aggregates_worked_by_hand():
    found = aggregate(games([0, 40], [50, 70], [90, 110], [200, 1000]))
    assert {name: estimate.value for name, estimate in found.estimates.items()} == {
        "mean": (20 + 60 + 100 + 600) / 4,
        "median": (60 + 100) / 2,
        "iqm": (50 + 70 + 90 + 110) / 4,
        "optimality_gap": (100 + 60 + 50 + 30 + 10) / 8,
    }
    assert (found.games, found.above_human) == (4, 1)


def test_a_game_with_more_seeds_weighs_no_more_in_the_mean():
    assert aggregate(games([10, 10, 10], [50])).estimates["mean"].value == 30


@pytest.mark.parametrize("seeds", [(1, 1), (2, 2), (5, 2), (4,)])
def test_an_interval_takes_three_seeds_of_every_game_and_five_of_a_lone_one(seeds):
    assert aggregate([np.arange(count) for count in seeds]).estimates["iqm"].interval is None


def test_resampling_stays_within_each_game():
    assert aggregate(games([0, 0, 0], [900, 900, 900, 900])).estimates["mean"].interval == (450, 450)


def test_interval_of_the_mean_matches_its_standard_error():
    scores = np.random.default_rng(1).normal(100, 20, size=(10, 30))
    by_game, by_seed = np.sqrt(scores.var(axis=1, ddof=1).sum() / 30) / 10, sem(scores.mean(axis=0))
    error = max(by_game, by_seed)
    expected = scores.mean() + 2.03 * error * np.array([-1, 1])
    assert aggregate(list(scores)).estimates["mean"].interval == pytest.approx(expected, abs=0.15 * error)


def test_probability_of_improvement_against_every_pair():
    generator = np.random.default_rng(2)
    ours = [generator.integers(1, 7, size) for size in (3, 5, 4, 6)]
    theirs = [generator.integers(0, 6, size) for size in (5, 2, 4, 3)]
    by_game = [
        np.mean([(a > b) + (a == b) / 2 for a, b in product(x, y)]) for x, y in zip(ours, theirs, strict=True)
    ]
    assert probability_of_improvement(ours, theirs).value == pytest.approx(np.mean(by_game))


def test_one_run_against_one_gets_wilsons_interval_for_a_count_of_wins(monkeypatch):
    monkeypatch.setattr("distrl.scores.analysis.statistics.SEED_CORRELATION", 0)
    found = probability_of_improvement(games(*[[1]] * 8, [-1], [-1]), games(*[[0]] * 10))
    assert found.interval == pytest.approx(binomtest(8, 10).proportion_ci(method="wilsoncc"), abs=1e-4)


def test_three_runs_that_beat_three_do_not_rule_out_like_agents():
    """That happens to like agents one time in ten."""
    assert probability_of_improvement(games([4, 5, 6]), games([1, 2, 3])).interval[0] < 0.5


def test_seeds_that_do_well_on_every_game_at_once_count_as_few_runs():
    alike, shuffled = np.tile(np.arange(10.0), (10, 1)), [np.roll(np.arange(10.0), i) for i in range(10)]
    wide, narrow = (np.ptp(aggregate(list(each)).estimates["mean"].interval) for each in (alike, shuffled))
    assert wide / narrow == pytest.approx(10**0.5, rel=0.1)


def test_profile_weighs_games_equally():
    share, _, _ = performance_profile(games([10, 30, 30, 30], [50]), np.array([0, 20, 30, 50]))
    assert share == pytest.approx([1, (3 / 4 + 1) / 2, 1 / 2, 0])
