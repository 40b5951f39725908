import shutil
from pathlib import Path

import pytest

from distrl.scores import write_tables
from distrl.scores.identity import scoring_settings
from distrl.scores.protocol import GameProtocol
from distrl.stored import Record


def pong(table, agent="c51"):
    return table["agents"][agent]["scores"]["pong"]


def warnings(table):
    return " ".join(table["warnings"])


@pytest.mark.parametrize(
    ("options", "expected", "stated"),
    [
        ([], (9 + 8) / 2, "best evaluation"),
        (["--rule", "final"], (3 + 4) / 2, "final evaluation"),
        (["--rule", "last2"], (6 + 2) / 2, "mean of the last 2 evaluations"),
        (["--frames", "2M"], (5 + 8) / 2, "best evaluation"),
        (["--rule", "final", "--frames", "3000k"], (9 + 0) / 2, "final evaluation"),
    ],
)
def test_rules_score_each_seed_then_average(write_run, scores, options, expected, stated):
    write_run([1, 5, 9, 3], seed=0)
    write_run([8, 2, 0, 4], seed=1)
    table = scores("runs", *options)
    assert pong(table)["score"] == expected
    assert pong(table)["normalised"] == pytest.approx(100 * (expected + 20.7) / (14.6 + 20.7))
    assert table["agents"]["c51"]["rule"] == stated


def test_seeds_games_and_rounding_share_a_column(write_run, scores):
    write_run([1], seed=0)
    write_run(
        [3], seed=1, settings={"device": "cuda", "precision": "bf16", "threads": 4, "log.progress": False}
    )
    write_run([5], game="ALE/Breakout-v5", settings={"imputation.strategy": "closed_form"})
    table = scores("runs")
    assert list(table["agents"]) == ["c51"]
    assert list(table["agents"]["c51"]["scores"]) == ["breakout", "pong"]
    assert "unequal numbers of seeds" in warnings(table)


def test_variants_are_named_by_what_varies_and_ranked_on_shared_games(write_run, scores):
    for rate, score in ((1e-4, 5), (5e-5, 10)):
        for seed in range(2):
            write_run([score + seed], seed=seed, settings={"optimizer.lr": rate})
    write_run([900], game="breakout", settings={"optimizer.lr": 1e-4})
    table = scores("runs")
    ranks = {name: agent["rank"] for name, agent in table["agents"].items()}
    assert ranks == {"c51 (optimizer.lr=5e-05)": 1, "c51 (optimizer.lr=0.0001)": 2}
    assert "c51 (lr=5e-05) played pong; c51 (lr=0.0001) played breakout and pong" in warnings(table)
    (improvement,) = table["improvements"]
    assert (improvement["agent"], improvement["probability"]) == ("c51 (optimizer.lr=5e-05)", 1)


def test_a_sweep_fits_one_screen_and_two_keys_get_a_grid(write_run, printed):
    for rate in (1, 2, 3):
        for steps in (1, 3):
            for seed in range(3):
                settings = {"optimizer.lr": rate, "replay.n_step": steps}
                write_run([2.96 * rate * steps], game="freeway", seed=seed, settings=settings)
    lines = printed("runs").splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    grid = (
        "| optimizer.lr | replay.n_step=1 | replay.n_step=3 |\n| --- | ---: | ---: |\n| 1 | 10.0 | 30.0 |\n"
    )
    assert f"{grid}| 2 | 20.0 | 60.0 |\n| 3 | 30.0 | **90.0** |" in printed("runs", "--format", "md")


def test_a_rank_over_fewer_games_than_a_column_has_shows_its_basis(printed):
    text = printed("hessel2018", "dabney2018", "--format", "md")
    assert "## Ranked by IQM on 54 games" in text
    assert "| Agent | Rank | IQM on 54 games | IQM % |" in text


def test_columns_that_share_no_game_are_not_ranked(write_run, scores):
    write_run([1], "c51", "pong")
    write_run([1], "iqn", "alien")
    table = scores("runs")
    assert [agent["rank"] for agent in table["agents"].values()] == [None, None]
    assert "not ranked" in table["notes"][-1]


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"preset": "sticky", "env.sticky_actions": 0.25, "env.max_noops": 0}, "c51 (preset=sticky)"),
        ({"eval.episodes": 5}, "c51 (eval.episodes=5)"),
        ({"agent.num_atoms": 11}, "c51 (agent.num_atoms=11)"),
        ({"frames": 2_000_000}, "c51 (frames=2000000)"),
    ],
)
def test_other_settings_are_never_seeds(write_run, scores, settings, name):
    write_run([1], seed=0)
    write_run([3], seed=1, settings=settings)
    assert pong(scores("runs"), name)["score"] == 3


def test_a_frame_budget_unites_runs_of_different_lengths(write_run, scores):
    write_run([1, 2], seed=0)
    write_run([3, 4, 20], seed=1, settings={"frames": 10**7}, status="running")
    assert "c51 (frames=10M) had 3M frames; c51 (frames=2M) had 2M frames" in warnings(scores("runs"))
    table = scores("runs", "--frames", "2M")
    assert pong(table)["score"] == 3
    assert "frames" not in warnings(table)
    assert "unfinished" not in warnings(table)


def test_the_closed_form_is_named_apart_and_set_against_the_papers_er_dqn(write_run, scores):
    for game, score in (("pong", 21.0), ("breakout", 609.8), ("boxing", 89.9), ("freeway", 34)):
        write_run([score] * 200, "er_dqn", game, settings={"imputation.strategy": "closed_form"})
    (comparison,) = scores("runs", "--against", "rowland2019")["comparisons"]
    assert (comparison["agent"], comparison["against"]) == ("er_dqn_closed_form", "er_dqn (rowland2019)")
    assert (comparison["wins"], comparison["losses"], comparison["ties"]) == (2, 1, 1)
    assert comparison["differences"]["breakout"] == pytest.approx({"score": 100, "normalised": 1e4 / 28.8})
    assert comparison["theirs"]["games"] == 4


def test_the_protocol_follows_the_settings_not_the_presets_name(write_run, scores):
    write_run([1], "dqn", settings={"preset": "mine", "eval.epsilon": 0.05})
    assert "rotocol" not in warnings(scores("runs", "--against", "rowland2019"))
    write_run([1], "c51", settings={"preset": "paper", "env.sticky_actions": 0.25})
    table = scores("runs")
    assert table["agents"]["c51"]["protocol"] == "paper except env.sticky_actions=0.25"
    assert "dqn had no sticky actions; c51 had sticky actions" in warnings(table)
    assert any("baselines are from the paper protocol" in note for note in table["notes"])


def test_folders_merge_unless_they_repeat_a_seed(write_run, scores):
    write_run([1], seed=0, under="before")
    write_run([3], seed=1, under="more")
    write_run([9], seed=0, under="after")
    assert pong(scores("before", "more", "before/0"))["score"] == 2
    assert list(scores("before", "after")["agents"]) == ["c51 (after)", "c51 (before)"]
    assert scores("before", "--against", "after")["comparisons"][0]["losses"] == 1
    assert "A seed counts more than once" in warnings(scores("."))


@pytest.mark.parametrize(
    ("c51_seeds", "dqn_seeds", "named"),
    [(1, 1, ["c51", "dqn"]), (2, 3, ["c51"]), (3, 1, ["dqn"]), (3, 3, [])],
)
def test_a_ranking_on_few_seeds_says_how_little_it_shows(write_run, scores, c51_seeds, dqn_seeds, named):
    for agent, seeds in (("c51", c51_seeds), ("dqn", dqn_seeds)):
        for seed in range(seeds):
            write_run([seed], agent, seed=seed)
    warning = "".join(line for line in scores("runs")["warnings"] if "ranking shows little" in line)
    assert [agent for agent in ("c51", "dqn") if agent in warning] == named
    assert bool(warning) == bool(named)


def test_runs_keep_their_name_beside_a_published_table(write_run, scores):
    write_run([1], "er_dqn")
    assert {"er_dqn", "er_dqn (rowland2019)"} < set(scores("runs", "rowland2019")["agents"])


def test_gymnasium_games_get_raw_scores_only(write_run, scores, printed, refusal):
    write_run([200], "c51", "CartPole-v1")
    write_run([500], "dqn", "CartPole-v1")
    table = scores("runs")
    best = table["agents"]["dqn"]
    assert (best["rank"], best["mean"], best["scores"]["CartPole-v1"]["score"]) == (1, None, 500)
    assert "baselines" not in printed("runs", "--full")
    assert "none of these games" in refusal("runs", "--against", "rowland2019")


def test_rolled_over_unevaluated_and_damaged_runs_are_all_named(write_run, scores):
    wrapped = write_run([1, 2], game="asterix")
    wrapped.write_results(result._replace(score_rollover=True) for result in wrapped.read_results())
    write_run([], status="running")
    (write_run([1]).path / "results.csv").write_text("frames\nmany\n")
    (write_run([1]).path / "config.yaml").write_text("agent: 3\n")
    found = warnings(scores("runs", "--rule", "last5"))
    assert "rolled over in 1 run" in found
    assert "1 run with no evaluation yet: runs/1" in found
    assert "2 runs that could not be read: runs/2/results.csv is damaged" in found
    assert "fewer than 5 evaluations" in found


def test_bad_requests_get_one_line(write_run, refusal):
    Path("empty").mkdir()
    assert "holds no runs" in refusal("empty")
    write_run([1])
    assert "no evaluation by 10 frames" in refusal("runs", "--frames", "10")
    assert "--frames" in refusal("runs", "--frames", "soon")
    assert "last10" in refusal("runs", "--rule", "last0")
    assert "name a SOURCE" in refusal("--against", "rowland2019")


def test_write_tables_leaves_a_folder_that_still_scores(write_run, printed, tmp_path):
    write_run([1, 2])
    shutil.move("runs", "sweep")
    text = write_tables(Path("sweep"))
    assert text == printed("sweep")
    for suffix in ("csv", "md"):
        assert Path(f"sweep/scores.{suffix}").read_text() == printed("sweep", "--format", suffix)


def test_games_without_baselines_do_not_split_a_ranking(scores):
    control = "CartPole-v1,500,\nAcrobot-v1,-80,\nMountainCar-v0,-110,\n"
    Path("table.csv").write_text(f"game,weak,strong\npong,-10,20\nbreakout,5,300\n{control}")
    table = scores("table.csv")
    assert {name: agent["rank"] for name, agent in table["agents"].items()} == {"strong": 1, "weak": 2}
    assert table["agents"]["weak"]["ranking"]["basis"] == "IQM on 2 games" and not table["warnings"]


def test_runs_beside_a_papers_means_are_ranked_and_compared_by_their_means(scores):
    Path("paper.csv").write_text("game,paper\nfreeway,3.7\n")
    rows = "".join(f"mine,freeway,{seed},{score}\n" for seed, score in enumerate([0, 0, 0, 29.6]))
    Path("mine.csv").write_text(f"agent,game,seed,score\n{rows}")
    mine = scores("mine.csv", "paper.csv")["agents"]["mine"]
    assert (mine["iqm"], mine["rank"], mine["ranking"]["basis"]) == (0, 1, "IQM of game means on freeway")
    (pair,) = scores("mine.csv", "--against", "paper.csv")["comparisons"]
    assert (pair["ours"]["iqm"], pair["theirs"]["iqm"]) == pytest.approx((25, 12.5))


def test_dqn_zoos_c51_is_fifth_beside_rowlands_table(scores):
    assert scores("dqn_zoo", "rowland2019")["agents"]["c51"]["rank"] == 5


def test_changed_settings_are_a_note_and_a_warning_only_where_they_could_pass_unseen(
    write_run, scores, warned
):
    changed = Record(status="finished", changed_settings={"replay.n_step": 3})
    write_run([1]).write_record(changed)
    table = scores("runs")
    assert not table["warnings"] and any("replay.n_step=3" in note for note in table["notes"])
    assert warned("runs --against dqn_zoo", "replay.n_step=3", "published")
    write_run([1], settings={"optimizer.lr": 1}).write_record(changed)
    assert not warned("runs --against dqn_zoo", "replay.n_step=3")


@pytest.mark.parametrize(
    ("overrides", "name"),
    [("agent=der", "Atari 100k"), ("agent=der eval.episodes=5", "paper except"), ("preset=sticky", "sticky")],
)
def test_a_protocol_has_its_name_and_reads_back_from_it(write_composed, scores, overrides, name):
    run = write_composed(overrides, {400_000: 1})
    (agent,) = scores("runs")["agents"].values()
    assert agent["protocol"].startswith(name)
    own = GameProtocol.of_run(scoring_settings(run.read_config()), is_atari=True)
    assert GameProtocol.from_cell(agent["protocol"]) == own


@pytest.mark.parametrize(
    ("text", "ranks"),
    [
        ("a,b\npong,-10,20\nbreakout,5,300\nqbert,300,\nseaquest,100,\nalien,250,", {"a": None, "b": None}),
        ("a,b,c\npong,-10,20,\nCartPole-v1,100,200,500", {"a": 2, "b": 1, "c": None}),
    ],
)
def test_a_column_in_no_contest_has_no_rank(scores, text, ranks):
    Path("table.csv").write_text(f"game,{text}\n")
    assert {name: agent["rank"] for name, agent in scores("table.csv")["agents"].items()} == ranks


def test_a_game_that_is_asked_for_and_has_no_score_is_named(write_run, warned):
    write_run([1], game="pong")
    assert warned("runs --games pong,alien", "no score of alien")
    assert not warned("runs --games pong", "no score of")


def test_the_paper_protocol_is_explained_only_where_a_note_names_it(write_composed, scores):
    write_composed("agent=der", {400_000: 1})
    assert not any("paper protocol has" in note for note in scores("runs")["notes"])
    assert any("paper protocol has" in note for note in scores("runs", "dqn_zoo")["notes"])
