"""Nothing is compared, drawn side by side or marked as best unless it is alike."""

from pathlib import Path

import pandas as pd
import pytest

from distrl.cli import main
from distrl.scores.analysis.board import build_board
from distrl.scores.baselines import Baselines
from distrl.scores.report.summaries import aggregates
from distrl.scores.request import Request
from distrl.scores.tables.caveats import caveats

GAMES = ["alien", "breakout", "hero", "qbert"]


def raw(game, percent):
    baselines = Baselines()
    return baselines.random[game] + percent / 100 * (baselines.human[game] - baselines.random[game])


def figure_data(name):
    assert main(["report", "runs", "--out", "out"]) == 0
    return pd.read_csv(f"out/{name}.csv")


@pytest.fixture
def unequal_frames(write_run):
    """C51 has trained for longer, and IQN is ahead wherever both were evaluated."""
    for game in GAMES:
        write_run([raw(game, 10), raw(game, 50)], "c51", game)
        write_run([raw(game, 20)], "iqn", game, settings={"frames": 2_000_000}, status="running")


@pytest.fixture
def unequal_games(write_run):
    """They are equal on the games that both have, and C51 fails on its other one."""
    for game, percent in zip(GAMES, [10, 20, 99.6, 0], strict=True):
        write_run([raw(game, percent)], "c51", game)
        if percent:
            write_run([raw(game, percent)], "iqn", game)


def test_longer_training_gives_no_probability_of_improvement(unequal_frames, scores):
    assert scores("runs")["improvements"] == []


@pytest.mark.parametrize("difference", ["unequal_frames", "unequal_games"])
def test_no_aggregate_is_bold(difference, request, printed):
    request.getfixturevalue(difference)
    tables = printed("runs", "--format", "md")
    ranked = [line for line in tables.splitlines() if line.startswith(("| c51", "| iqn"))][:2]
    assert len(ranked) == 2 and "**" not in "".join(ranked)


def test_the_aggregates_figure_uses_the_shared_games(unequal_games):
    drawn = figure_data("aggregates")
    assert set(drawn.games) == {3}
    assert list(drawn[drawn.agent.isin(["c51", "iqn"]) & (drawn.measure == "mean")].value) == pytest.approx(
        [43.2, 43.2]
    )


def test_columns_with_no_game_in_common_are_labelled_and_warned_of(write_run, capsys):
    for agent, game in zip(["c51", "c51", "iqn", "iqn"], GAMES, strict=True):
        write_run([raw(game, 10)], agent, game)
    (plot,) = aggregates(build_board(Request(["runs"])))
    labels = [label.get_text() for label in plot.figure.axes[0].get_yticklabels()]
    assert labels == ["c51, 2 of 4 games", "iqn, 2 of 4 games"]
    assert main(["report", "runs", "--out", "out"]) == 0
    assert "The games differ" in capsys.readouterr().err


def test_a_profile_steps_down_at_the_score_itself(write_run):
    for game, percent in zip(GAMES, [10, 20, 99.6, 700], strict=True):
        write_run([raw(game, percent)], game=game)
    drawn = figure_data("profiles").query("agent == 'c51' and threshold <= 100")
    assert drawn.share.iloc[-1] == 0.25


def test_evaluations_of_more_episodes_are_not_pooled(write_run, scores):
    for seed, count in enumerate([1, 64]):
        write_run([1], seed=seed, settings={"eval.num_envs": count})
        write_run([1], "iqn", seed=seed, settings={"eval.num_envs": count, "eval.episodes": 5})
    assert set(scores("runs")["agents"]) == {"c51 (eval.num_envs=1)", "c51 (eval.num_envs=64)", "iqn"}


@pytest.mark.parametrize(("count", "is_warned"), [(1, False), (8, True)])
def test_atari_100k_has_one_environment(count, is_warned, write_composed, warned):
    write_composed(f"agent=der game=pong num_envs={count}", {400_000: -15})
    sides = "der had 8 copies of each game to train on; der (vanhasselt2019) had one copy of each game"
    assert warned("runs --against vanhasselt2019", "protocols differ", sides) == is_warned


@pytest.mark.parametrize(("evaluations", "sides"), [(2, None), (1, "c51 had 2M frames; iqn had 1M frames")])
def test_the_longer_training_is_judged_by_the_frames_that_were_scored(evaluations, sides, write_run, warned):
    write_run([2, 2], "c51")
    write_run([1] * evaluations, "iqn", settings={"frames": 40_000_000}, status="running")
    assert warned("runs", "longer training", sides or "") == bool(sides)


def test_the_warnings_and_the_method_agree_on_a_lone_evaluations_rule(write_composed, scores):
    write_composed("agent=spr game=pong", {400_000: 1})
    write_composed("agent=drq game=pong frames=160000", {160_000: 1})
    table = scores("runs", "--against", "atari100k")
    assert "best evaluation" not in " ".join(table["warnings"] + table["notes"])


@pytest.mark.parametrize(("pruned_score", "is_named"), [(1, True), (2, False), (3, False)])
def test_a_winner_is_alone_in_first_place(pruned_score, is_named, write_run):
    write_run([2], "kept")
    write_run([pruned_score], "pruned", status="pruned")
    board = build_board(Request(["runs"]))
    for column in board.columns:
        column.sweep, column.finalists = Path("runs"), int(column.heading == "kept")
    text = " ".join(each.text for each in caveats(board))
    assert ("The winner is kept" in text, "Halving kept kept" in text) == (is_named, not is_named)
