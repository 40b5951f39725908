"""The verdict and the intervals, calibrated by holding published runs out against the rest."""

from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from distrl.scores.analysis.placement import place
from distrl.scores.analysis.statistics import MEASURES, aggregate, probability_of_improvement
from distrl.scores.baselines import Baselines
from distrl.scores.columns import Column, Origin, Run
from distrl.scores.rules import ScoringRule
from distrl.scores.sources.shipped import read_shipped

BASELINES = Baselines()
EVIDENCE = Path(__file__).parents[2] / "evidence"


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
@pytest.mark.parametrize(("ours", "theirs"), [(3, 97), (5, 5)])
def test_seeds_whose_runs_are_correlated_across_games_seldom_raise_a_false_alarm(ours, theirs):
    (games, scores), generator, alarms = published("spr"), np.random.default_rng(1), 0
    for _ in range(100):
        own, others = np.split(generator.permutation(scores, axis=1)[:, : ours + theirs], [ours], axis=1)
        alarms += place(column(games, own), column(games, others), BASELINES).verdict != "consistent"
    assert alarms <= 8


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


@pytest.mark.parametrize(("seeds", "withheld"), [(3, {"median"}), (5, set())])
@pytest.mark.thorough
def test_the_intervals_of_a_few_seeds_cover_the_aggregates_of_a_hundred(seeds, withheld):
    generator, covered = np.random.default_rng(0), defaultdict(list)
    for runs in map(percents, ("der", "spr", "drq_eps", "otr", "curl")):
        truth = aggregate(list(runs)).estimates
        for _ in range(30):
            found = aggregate([generator.choice(game, seeds) for game in runs]).estimates
            for name in (name for name in found if found[name].interval):
                covered[name].append(found[name].interval[0] <= truth[name].value <= found[name].interval[1])
    assert MEASURES.keys() - covered == withheld
    assert all(0.85 <= np.mean(each) < 1 for each in covered.values())
