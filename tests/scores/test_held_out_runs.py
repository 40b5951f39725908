"""The verdict and the intervals, calibrated by holding published runs out against the rest."""

from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import trim_mean

from distrl.scores.analysis.placement import place
from distrl.scores.analysis.statistics import aggregate, performance_profile, probability_of_improvement
from distrl.scores.baselines import Baselines
from distrl.scores.columns import Column, Origin, Run
from distrl.scores.readers.shipped import read_shipped
from distrl.scores.rules import ScoringRule

BASELINES = Baselines()
EVIDENCE = Path(__file__).parents[2] / "evidence"


@pytest.fixture(autouse=True)
def fewer_deals(monkeypatch):
    monkeypatch.setattr("distrl.scores.analysis.placement._RANDOM_DEALS", 1000)


@cache
def published(heading):
    """It gives the games, and [26, 100] raw scores."""
    (found,) = (each for each in read_shipped("atari100k", ScoringRule()).columns if each.heading == heading)
    return list(found.scores), np.array(list(found.scores.values()))


def percents(heading):
    return np.array([BASELINES.percent(*each) for each in zip(*published(heading), strict=True)])


def column(games, scores):
    runs = [Run(game, str(i), s) for game, row in zip(games, scores, strict=True) for i, s in enumerate(row)]
    return Column("", "", Origin("file", ()), runs)


def held_out(heading, ours, theirs, trials, spoil=lambda scores, generator: scores):
    """It places `ours` runs against `theirs` others, starting at each of the first `trials` runs."""
    (games, scores), generator = published(heading), np.random.default_rng(0)
    for trial in range(trials):
        runs = np.roll(scores, -trial, axis=1)
        own = spoil(runs[:, :ours].copy(), generator)
        yield place(column(games, own), column(games, runs[:, ours : ours + theirs]), BASELINES)


@pytest.mark.parametrize(("heading", "ours", "theirs"), [("der", 1, 99), ("spr", 1, 5), ("drq_eps", 3, 5)])
@pytest.mark.thorough
def test_the_verdict_seldom_raises_a_false_alarm(heading, ours, theirs):
    found = list(held_out(heading, ours, theirs, 100))
    assert sum(each.verdict != "consistent" for each in found) <= 8  # At 5%, more come one time in 16.
    outside = np.mean([len(each.games("below") + each.games("above")) for each in found])
    assert outside == pytest.approx(2 * found[0].expected_outside, rel=0.2)


@pytest.mark.thorough
@pytest.mark.parametrize(("ours", "theirs"), [(1, 5), (2, 5), (3, 5), (5, 5)])
def test_seeds_whose_runs_are_correlated_across_games_seldom_raise_a_false_alarm(ours, theirs):
    (games, scores), generator, alarms = published("spr"), np.random.default_rng(1), 0
    for _ in range(100):
        own, others = np.split(generator.permutation(scores, axis=1)[:, : ours + theirs], [ours], axis=1)
        alarms += place(column(games, own), column(games, others), BASELINES).verdict != "consistent"
    assert alarms <= 8


@pytest.mark.parametrize(
    ("games", "ours", "theirs", "p_value"),
    [(1, 1, 5, 2 / 6), (3, 1, 5, 2 / 6**3), (1, 2, 5, 2 / 21), (2, 2, 2, 2 / 6**2), (26, 3, 5, 2 / 56)],
)
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("spread", [0, 1])
def test_p_is_exact_where_the_deals_can_be_listed(games, ours, theirs, p_value, sign, spread):
    names, others = published("spr")[0][:games], np.tile(spread * np.arange(theirs), (games, 1))
    found = place(column(names, np.full((games, ours), sign * 9)), column(names, others), BASELINES)
    assert found.p_value == pytest.approx(p_value)


def test_of_all_the_ways_to_split_eight_seeds_at_most_one_in_twenty_is_an_alarm():
    games, runs = published("spr")[0][:10], published("spr")[1][:10, :8]
    splits = ((runs[:, own], np.delete(runs, own, axis=1)) for own in combinations(range(8), 3))
    verdicts = [place(column(games, x), column(games, y), BASELINES).verdict for x, y in splits]
    assert sorted(set(verdicts)) == ["above", "below", "consistent"] and verdicts.count("consistent") == 54


def test_a_seed_that_is_alike_on_every_game_counts_once():
    games, runs = published("spr")[0], np.tile([0.0, 2, 4, 5, 7, 1, 3, 6, 8, 9], (26, 1))
    assert place(column(games, runs[:, :5]), column(games, runs[:, 5:]), BASELINES).verdict == "consistent"


@pytest.mark.thorough
def test_the_verdict_notices_four_good_games_at_random_play_and_names_them():
    games, good = published("spr")[0], np.argsort(-percents("spr").mean(axis=1))[:13]
    spoilt = []

    def collapse(scores, generator):
        spoilt.append(generator.choice(good, 4, replace=False))
        scores[spoilt[-1], 0] = [BASELINES.random[games[i]] for i in spoilt[-1]]
        return scores

    found = list(held_out("spr", 1, 99, 40, collapse))
    assert np.mean([each.verdict == "below" for each in found]) >= 0.9
    named = [games[i] in each.games("below") for each, at in zip(found, spoilt, strict=True) for i in at]
    assert np.mean(named) > 0.8


@pytest.mark.parametrize(("factor", "verdict"), [(0.7, "below"), (1.4, "above")])
def test_the_verdict_notices_a_shifted_aggregate(factor, verdict):
    random = np.array([[BASELINES.random[game]] for game in published("der")[0]])
    found = held_out("der", 1, 99, 10, lambda scores, _: random + factor * (scores - random))
    assert [each.verdict for each in found].count(verdict) >= 9


def test_our_der_is_below_the_100_runs_and_the_verdict_stands_beside_the_aggregates(scores, printed):
    arguments = (EVIDENCE / "atari100k", "--against", "atari100k", "--columns", "der")
    (pair,) = scores(*arguments)["comparisons"]
    assert pair["placement"]["verdict"] == "below"
    lines = [" ".join(line.split()) for line in printed(*arguments).splitlines()]
    assert any(" below " in line and "13.8 vs 18.3" in line for line in lines)
    assert any(all(fact in line for fact in ("0.3", "assault", "breakout", "frostbite")) for line in lines)
    assert not any("five" in line or "every_frames" in line for line in lines)


@pytest.mark.parametrize("seeds", [1, 2, 3])
@pytest.mark.parametrize("rival", ["der", "spr"])
def test_the_probability_of_improvement_has_an_interval_that_covers(seeds, rival):
    ours, theirs, covered = published("der")[1], published(rival)[1], []
    truth = probability_of_improvement(ours, theirs).value
    for trial in range(100):
        own, others = np.roll(ours, -trial, axis=1)[:, :seeds], np.roll(theirs, -trial, axis=1)[:, seeds:]
        low, high = probability_of_improvement(own, others).interval
        covered.append(low <= truth <= high)
    assert np.mean(covered) >= 0.9
    assert rival != "der" or np.mean(covered) < 1  # Only between like agents is it no wider than it must be.


@pytest.mark.parametrize(
    ("heading", "games", "seeds"), [("drq_eps", 26, 5), ("spr", 26, 5), ("curl", 26, 3), ("der", 3, 3)]
)
@pytest.mark.thorough
def test_the_intervals_of_a_few_seeds_cover_the_aggregates_and_profile_of_a_hundred(heading, games, seeds):
    generator, everything, covered = np.random.default_rng(0), percents(heading), []
    thresholds = np.array([10, 50, 100])
    for _ in range(200):
        runs = generator.choice(everything, games, replace=False)
        few = list(generator.choice(runs, seeds, axis=1))
        values = [
            trim_mean(runs, 0.25, None),
            np.median(runs.mean(1)),
            runs.mean(),
            (100 - runs).clip(0).mean(),
        ]
        values += [(runs > threshold).mean() for threshold in thresholds]
        intervals = [each.interval for each in aggregate(few).estimates.values()]
        low, high = np.vstack([intervals, performance_profile(few, thresholds)[1:].T]).T
        covered.append((low <= values) & (values <= high))
    assert np.mean(covered, axis=0).min() >= 0.92  # At 95%, fewer of 200 come one time in 40.
    assert np.mean(covered) < 0.99
