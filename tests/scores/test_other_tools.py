"""Scores as other tools save them, and values that are not raw scores."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from openpyxl import Workbook
from tensorboard.summary import Writer

import distrl
from distrl.configs.games import ATARI_26
from distrl.scores.baselines import Baselines
from distrl.scores.readers.shipped import read_shipped
from distrl.scores.references.catalogue import shipped_scores
from distrl.scores.rules import ScoringRule

PERCENTS = "game,A\nPong,116.8\nTennis,290.6\nBoxing,780.2\n"
TENSORBOARD = "Wall time,Step,Value\n1.7e9,250000,-20.0\n1.8e9,500000,4.5\n1.9e9,750000,3\n"


def saved(text, name="table.csv"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def evaluations(folder, results=((-21, -19), (4, 5), (2, 4))):
    np.savez(
        name := saved("", f"{folder}/evaluations.npz"), timesteps=[250_000, 500_000, 750_000], results=results
    )
    return name


def exported(*runs):
    """It gives Weights & Biases' CSV. Each run is a heading and its values by step."""
    rows = [["Step", *(heading + end for heading, _ in runs for end in ("", "__MIN", "__MAX"))]]
    for step in sorted({step for _, values in runs for step in values}):
        rows.append([step, *(values.get(step, "") for _, values in runs for _ in range(3))])
    return saved("".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows), "pong/export.csv")


def runs(table):
    return {
        (name, game, run["seed"]): run["score"]
        for name, agent in table["agents"].items()
        for game, found in agent["scores"].items()
        for run in found["runs"]
    }


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        (PERCENTS, "percent"),
        ("game,A\nPong,116.8%\nTennis,290.6 %\nBoxing,780.2% (3%)\n", "percent"),
        ("game,A (% human)\nPong,116.8\nTennis,290.6\nBoxing,780.2\n", "percent"),
        ("Human-normalized scores\ngame,A\nPong,1.168\nTennis,2.906\nBoxing,7.802\n", "fraction"),
        ("## HNS\n|game|A|\n|-|-|\n|Pong|1.168|\n|Tennis|2.906|\n|Boxing|7.802|\n", "fraction"),
    ],
)
def test_normalised_scores_are_refused_until_their_unit_is_given(text, unit, refusal, scores):
    assert f"--units {unit}" in refusal(saved(text))
    (agent,) = scores("table.csv", "--units", unit)["agents"].values()
    assert (agent["median"], agent["mean"]) == pytest.approx((290.6, (116.8 + 290.6 + 780.2) / 3))
    assert agent["scores"]["pong"]["score"] == pytest.approx(20.53, abs=0.01)


@pytest.mark.parametrize("scale", [1, 0.01])
def test_every_published_column_passes_as_raw_and_none_as_normalised(scale):
    baselines = Baselines()
    for name in shipped_scores().keys() - {"dopamine"}:
        for column in read_shipped(name, ScoringRule()).columns:
            assert not baselines.impossibility(column)
            means = {game: scale * baselines.percent(game, mean) for game, mean in column.means.items()}
            column.runs = [run._replace(score=means[run.game], curve=None) for run in column.runs]
            assert baselines.impossibility(column.pooled([column]))


def test_fractions_that_are_possible_scores_are_known_by_their_size(refusal, scores):
    file = saved("game,A\n" + "".join(f"{game},0.5\n" for game in ATARI_26))
    assert "under a tenth of random play's" in refusal(file)
    assert scores(file, "--units", "fraction")["agents"]["A"]["iqm"] == pytest.approx(50)
    assert scores(file, "--units", "raw")["agents"]["A"]["scores"]["alien"]["score"] == 0.5


def test_a_weak_agents_percentages_do_not_pass_for_raw_beside_a_strong_ones(refusal):
    assert "110 is no possible raw score of pong" in refusal(saved("game,weak,strong\npong,5,110\n"))


@pytest.mark.parametrize("title", ["Raw scores, not normalised", "Unnormalized scores", "Normal scores"])
def test_a_title_may_speak_of_normalising_over_raw_scores(title, scores):
    assert runs(scores(saved(f'"{title}"\ngame,A\npong,3\n'))) == {("A", "pong", None): 3}


def test_a_workbooks_percentages_are_exact(scores):
    book = Workbook()
    for row in (["game", "A"], ["pong", 0.12345]):
        book.active.append(row)
    book.active["B2"].number_format = "0%"
    book.save("table.xlsx")
    assert scores("table.xlsx", "--units", "fraction")["agents"]["A"]["mean"] == pytest.approx(12.345)


def test_a_unit_may_be_for_one_file_and_keeps_its_percentages_under_either_baseline(refusal):
    files = saved("game,A\nvideo_pinball,50\n"), saved("game,B\nvideo_pinball,17667.9\n", "raw.csv")
    agents = distrl.scores(*files, units="table.csv=percent", pinball_random=16256.9)["agents"]
    assert [agents[name]["mean"] for name in "AB"] == pytest.approx([50, 100])
    assert "no score file tabel.csv" in refusal(*files, "--units", "tabel.csv=percent")
    assert "Did you mean percent" in refusal(*files, "--units", "percents")
    assert "no human score" in refusal(saved("game,A\nCartPole-v1,50\n"), "--units", "percent")


def test_percentages_of_other_baselines_are_compared_with_a_warning(warned):
    saved("game,A\npong,132\n")
    assert warned("table.csv --units percent", "not its own", "25.896 is no possible raw score of pong")


@pytest.mark.parametrize("other", ["time", "memory"])
def test_a_column_of_impossible_values_is_no_agent(other, scores):
    text = (
        f"rom,fast.score,fast.{other},slow.score,slow.{other}\npong,18,95,20,4100\nbreakout,30,90,400,3900\n"
    )
    table = scores(saved(text))
    assert list(table["agents"]) == ["slow.score", "fast.score"]
    assert all(f"{name}.{other}" in " ".join(table["warnings"]) for name in ("fast", "slow"))


@pytest.mark.parametrize(
    "remarks", [("diverged", "", ""), ("3 seeds", "see the text", "2019"), ("x", "x", "")]
)
def test_a_column_of_remarks_is_set_aside(remarks, scores):
    table = scores(saved("game,Bemerkung,A\npong,{},3\nboxing,{},4\ntennis,{},5\n".format(*remarks)))
    assert list(table["agents"]) == ["A"] and "Bemerkung" in table["warnings"][0]


def test_a_few_words_among_an_agents_scores_are_still_refused(refusal):
    assert "'n/a' is not a number" in refusal(saved("game,A,B\npong,1,n/a\nboxing,1,n/a\ntennis,1,3\n"))


def test_columns_names_an_agent_with_a_comma(scores):
    file = saved('game,"PPO, 8 GPUs",PPO,c51\npong,1,2,3\n')
    for chosen in (["PPO, 8 GPUs"], ["c51", "PPO, 8 GPUs", "PPO"], ["PPO", "c51"]):
        assert list(scores(file, "--columns", ", ".join(chosen))["agents"]) == chosen
    file = saved('agent,game,"mean, final"\n"PPO, 8 GPUs",pong,1\nc51,pong,2\n')
    assert list(distrl.scores(file, columns=["PPO, 8 GPUs", "score=mean, final"])["agents"]) == [
        "PPO, 8 GPUs"
    ]


def test_each_games_runs_as_json_or_npz(scores):
    games = {"Pong": [1.125, -3], "MsPacman": [1200.5]}
    np.savez("DER.npz", **games)
    for file in ("DER.npz", saved(json.dumps(games, indent=1), "DER.json")):
        expected = {("pong", "0"): 1.125, ("pong", "1"): -3, ("ms_pacman", "0"): 1200.5}
        assert runs(scores(file)) == {("DER", *run): score for run, score in expected.items()}


@pytest.mark.parametrize(
    ("path", "run"),
    [
        ("logs/ppo/PongNoFrameskip-v4_1", ("ppo", "pong", "0")),
        ("boxing/dqn/seed_3", ("dqn", "boxing", "3")),
        ("CartPole-v1/results-v2", ("results-v2", "CartPole-v1", "0")),
    ],
)
def test_evaluations_take_their_agent_game_and_seed_from_the_path(path, run, scores):
    assert runs(scores(evaluations(path))) == {run: 4.5}


def test_the_seeds_of_an_agent_are_one_column_and_the_user_can_name_the_game(scores, refusal):
    files = evaluations("ppo/seed1"), evaluations("ppo/seed2", [[1], [2], [3]])
    assert "--games NAME" in refusal(*files)
    assert runs(scores(*files, "--games", "pong")) == {("ppo", "pong", "1"): 4.5, ("ppo", "pong", "2"): 3}


@pytest.mark.parametrize(
    "write",
    [
        lambda: evaluations("dqn/pong"),
        lambda: saved(TENSORBOARD, "pong/dqn.csv"),
        lambda: exported(("dqn - eval/return", {250_000: -20, 500_000: 4.5, 750_000: 3})),
    ],
)
def test_a_log_is_compared_only_once_it_is_known_to_count_steps_or_frames(write, scores, refusal):
    table = scores(file := write())
    assert runs(table) == {("dqn", "pong", "0"): 4.5} and table["agents"]["dqn"]["frames"] is None
    assert "--units steps" in table["warnings"][0]
    for comparing in (("--against", "dqn_zoo"), ("--frames", "2M")):
        assert "counts to 750k, and does not say of what" in refusal(file, *comparing)
    assert runs(scores(file, "--units", "frames", "--frames", "250k")) == {("dqn", "pong", "0"): -20}
    (pair,) = scores(file, "--units", "steps", "--against", "dqn_zoo", "--rule", "final")["comparisons"]
    assert pair["placement"]["games"]["pong"].items() >= {"frames": 3_000_000, "score": 3}.items()


def test_a_step_that_tensorboard_has_twice_takes_the_later_value(scores):
    assert runs(scores(saved(TENSORBOARD + "2e9,500000,1\nTotal,1,9\n", "pong/a.csv"))) == {
        ("a", "pong", "0"): 3
    }


def test_exported_runs_are_agents_unless_they_are_said_to_be_seeds(scores):
    file = exported(
        ("red-fox-1 - r", {1: 5, 3: 7}), ("red-fox-1 - _step", {1: 0, 3: 1}), ("b - c - r", {2: 9})
    )
    assert runs(scores(file)) == {("red-fox-1", "pong", "0"): 7, ("b - c", "pong", "0"): 9}
    assert runs(scores(file, "--columns", "export")) == {
        ("export", "pong", "0"): 7,
        ("export", "pong", "1"): 9,
    }
    file = exported(("ppo-seed1 - r", {1: 5}), ("ppo-seed2 - r", {1: 6}))
    assert runs(scores(file)) == {("ppo", "pong", "1"): 5, ("ppo", "pong", "2"): 6}


def test_an_export_of_two_metrics_asks_which_is_the_score(scores, refusal):
    file = exported(("a - loss", {1: 0.5}), ("a - return", {1: 6}))
    assert "--columns score=METRIC" in refusal(file)
    assert runs(scores(file, "--columns", "score=return")) == {("a", "pong", "0"): 6}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\\begin{tabular}{lr}\nPong & 1 \\\\\n\\end{tabular}", "is LaTeX"),
        ("Game & A \\\\\nPong & 1 \\\\\n", "is LaTeX"),
        (pickle.dumps({"pong": [1]}), "is a pickle"),
        ("%PDF-1.4", "is a PDF"),
        ("<!DOCTYPE html>", "is HTML"),
        ("[[1.7e9, 1, 2]]", "{game: [a score for each run]}"),
        ('{"pong": [[1, 2]]}', "'pong' must have a list of numbers"),
        ('{"pong": [1], "pong": [2]}', "is repeated"),
        ('{"pong": [1, NaN]}', "'nan' is not a number"),
        ('{"pong": [1, ', "not a readable"),
    ],
)
def test_anything_else_is_told_what_it_is(content, message, refusal):
    assert message in refusal(saved(content, "scores"))


def test_an_event_file_is_told_what_it_is(refusal):
    Writer("events").close()
    assert "is a TensorBoard event file" in refusal(*Path("events").iterdir())


def test_arrays_that_are_pickled_or_of_other_shapes_are_refused(refusal):
    class Touch:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    np.savez("a.npz", pong=np.array([Touch()]))
    assert "pickles" in refusal("a.npz") and not Path("ran").exists()
    assert "a row of episodes for each" in refusal(evaluations("pong", [[1, 2, 3]]))


def test_fractions_on_a_few_games_are_refused(refusal):
    Path("ours.csv").write_text("game,ours\npong,0.311\nbreakout,0.261\nseaquest,0.006\nqbert,0.121\n")
    assert "--units" in refusal("ours.csv")
