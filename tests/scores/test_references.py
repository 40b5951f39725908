"""Other labs' runs, and comparing with them at any budget."""

import json
import lzma
import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from distrl.cli import main
from distrl.configs.compose import compose_config
from distrl.runs.progress import Progress
from distrl.scores.analysis.board import build_board
from distrl.scores.analysis.placement import place
from distrl.scores.baselines import Baselines
from distrl.scores.formats import FORMATS
from distrl.scores.identity import agent_key
from distrl.scores.protocol import PRESETS
from distrl.scores.readers.shipped import read_shipped
from distrl.scores.references.catalogue import DATA_DIR, shipped_scores, suiting
from distrl.scores.references.ranges import reference_range
from distrl.scores.request import Request
from distrl.scores.rules import ScoringRule
from distrl.scores.tables.caveats import caveats
from distrl.stored import Record, RunFolder


@pytest.mark.parametrize(
    ("arguments", "measure", "expected"),
    [
        ("dqn_zoo --frames 10M", "median", {"c51": 29.8, "qr_dqn_1": 30.8, "dqn": 19.8, "rainbow": 83.3}),
        ("dqn_zoo --frames 10M --pinball-random 16256.9", "median", {"qr_dqn_1": 28.8, "dqn": 18.2}),
        ("dqn_zoo --frames 50M", "median", {"c51": 114.8, "qr_dqn_1": 118.1, "dqn": 62.6, "iqn": 143.4}),
        ("dqn_zoo", "median", {"c51": 191.5, "qr_dqn_1": 174.9, "dqn": 84.2, "iqn": 230.0, "rainbow": 246.9}),
        ("dopamine --rule final", "iqm", {"c51": 127.6, "dqn": 75.4, "dopamine_rainbow": 169.3}),
        ("atari100k", "iqm", {"der": 18.3, "drq_eps": 28.0, "bbf_rr2": 94.0}),
        ("btr", "iqm", {"btr": 732.0}),
    ],
)
def test_the_shipped_runs_give_the_known_figures(scores, arguments, measure, expected):
    agents = scores(*arguments.split(), "--columns", ",".join(expected))["agents"]
    assert {name: agent[measure] for name, agent in agents.items()} == pytest.approx(expected, abs=0.05)


def test_they_take_under_3_mb():
    assert sum(file.stat().st_size for file in DATA_DIR.rglob("*.*")) < 3e6


def test_a_command_that_uses_no_reference_opens_none(write_run, scores, monkeypatch):
    write_run([1])
    monkeypatch.delattr(lzma, "open")
    assert scores("runs", "--against", "bellemare2017")["comparisons"]


def test_atari5_estimates_the_median_of_all_games(scores, printed):
    agents = scores("rowland2019", "--games", "atari5")["agents"]
    found = {name: agent["median_estimate"]["value"] for name, agent in agents.items()}
    assert found == pytest.approx({"qr_dqn_1": 160.7, "er_dqn_naive": 165.1, "er_dqn": 173.3}, abs=0.05)
    text = printed("rowland2019", "--games", "atari5")
    assert all(fact in text for fact in ("173.3 ± 18", "10.4%", "within about 20%", "below 40%"))
    assert scores("rowland2019")["agents"]["er_dqn"]["median_estimate"] is None
    assert "under 40%" in printed("dqn_zoo", "--games", "atari5", "--frames", "1M")


def test_each_game_is_placed_at_the_frames_that_it_has_reached(write_run, scores):
    planned = {"frames": 200_000_000}
    write_run([1, 2, 25], game="breakout", settings=planned, status="running")
    write_run([21], game="pong", settings=planned, status="running")
    write_run([0, 0], game="alien", settings=planned, status="running")
    table = scores("runs", "--against", "dqn_zoo")
    (comparison,) = table["comparisons"]
    games = comparison["placement"]["games"]
    assert games["breakout"] == {"place": "inside", "frames": 3e6, "score": 25, "low": 18.96, "high": 33.46}
    assert [(games[game]["place"], games[game]["frames"]) for game in ("pong", "alien")] == [
        ("above", 1e6),
        ("below", 2e6),
    ]
    assert 2 * comparison["placement"]["expected_outside"] == pytest.approx(1)  # A third of three games.
    assert not any("200M" in warning for warning in table["warnings"])


def test_the_terminal_gives_a_sweeps_places_beside_the_references_range(write_run, printed):
    for rate, score in ((1, 5), (2, 25), (3, 50)):
        write_run([0, 0, score], game="breakout", settings={"optimizer.lr": rate})
    text = " ".join(printed("runs", "--against", "dqn_zoo").split())
    for rate, score, where in ((1, 5, "below"), (2, 25, "inside"), (3, 50, "above")):
        assert f"c51 (lr={rate}) vs c51 (dqn_zoo) {score}.0 19.0 to 33.5 {where}" in text


@pytest.mark.parametrize(
    ("overrides", "frames", "against", "offer"),
    [
        ("agent=er_dqn", 3_000_000, "rowland2019", "dqn_zoo"),
        ("agent=dqn preset=sticky", 3_000_000, "bellemare2017", "dopamine"),
        ("agent=der", 400_000, "hessel2018", "vanhasselt2019"),
        ("agent=er_dqn preset=quick", 1_000_000, "rowland2019", "dqn_zoo"),
        ("agent=c51", 100_000, "dqn_zoo", None),
    ],
)
def test_a_short_run_neither_wins_nor_loses_and_is_offered_a_reference_at_its_frames(
    write_composed, scores, printed, overrides, frames, against, offer
):
    write_composed(f"{overrides} game=breakout frames={frames}", {frames: 12})
    table = scores("runs", "--against", against)
    (pair,), warning = table["comparisons"], table["warnings"][0]
    assert (pair["wins"], pair["losses"], pair["differences"]) == (None, None, {})
    assert pair["not_compared"] == ["breakout"]
    assert all(fact in warning for fact in ("cannot be compared", "yet", "200M"))
    assert re.findall(r"--against (\w+)", warning) == [offer] * bool(offer)
    for output_format in FORMATS.keys() - {"json"}:
        assert "losses" not in printed("runs", "--against", against, "--format", output_format).lower()
    if offer:
        assert all(each["differences"] for each in scores("runs", "--against", offer)["comparisons"])


def test_only_the_games_that_have_reached_a_papers_frames_are_compared(write_composed, scores):
    write_composed("agent=iqn game=pong", {200_000_000: 20})
    write_composed("agent=iqn game=breakout", {3_000_000: 20})
    (pair,) = scores("runs", "--against", "dabney2018")["comparisons"]
    assert (pair["losses"], list(pair["differences"]), pair["not_compared"]) == (1, ["pong"], ["breakout"])


def test_curves_on_different_schedules_meet_at_the_last_evaluation_that_both_have(write_composed, scores):
    write_composed("agent=c51 game=breakout", {1_500_000: 1, 3_000_016: 25, 4_500_000: 99})
    (pair,) = scores("runs", "--against", "dqn_zoo")["comparisons"]
    assert pair["placement"]["games"]["breakout"].items() >= {"frames": 3e6, "score": 25}.items()


@pytest.mark.thorough
def test_the_100_der_runs_are_dopamines_and_ours_meets_them_with_a_warning(write_composed, scores, warned):
    run = write_composed("agent=der game=breakout", {400_000: 5})
    (pair,) = scores("runs", "--against", "atari100k", "--columns", "der")["comparisons"]
    assert pair["against"] == "der (atari100k)"
    assert scores("runs", "--against", "atari100k")["comparisons"] == [pair]
    assert warned("runs --against atari100k", "not the same agent", "Nature encoder", "vanhasselt2019")

    config = run.read_config()
    run.write_config(config | {"agent": config["agent"] | {"name": "der_dopamine"}, "recipe": "der_dopamine"})
    table = scores("runs", "--against", "atari100k")
    assert ([each["against"] for each in table["comparisons"]], table["warnings"]) == (
        ["der (atari100k)"],
        [],
    )
    assert str(reference_range(run)) == "Atari 100k at 400k: 6.2 to 13.8"


@pytest.mark.parametrize(
    ("games", "seeds", "verdict"),
    [(2, 1, "too few runs"), (3, 1, "above"), (1, 2, "too few runs"), (1, 3, "above")],
)
def test_a_verdict_needs_enough_runs(write_run, scores, games, seeds, verdict):
    for game in ("alien", "amidar", "assault")[:games]:
        for seed in range(seeds):
            write_run([1e6 + seed], game=game, seed=seed)
    assert scores("runs", "--against", "dqn_zoo")["comparisons"][0]["placement"]["verdict"] == verdict


def test_dqn_zoos_dqn_is_below_its_rainbow_at_10m():
    dqn, *_, rainbow = read_shipped("dqn_zoo", ScoringRule(frames=10**7)).columns
    assert place(dqn, rainbow, Baselines()).verdict == "below"


@pytest.mark.parametrize(
    ("overrides", "frames", "reference", "beside_the_score"),
    [
        ("agent=c51", 3e6, "c51 (dqn_zoo)", "DQN Zoo at 3M: 19.0 to 33.5"),
        ("agent=c51 eval.episodes=5", 3e6, "c51 (dqn_zoo)", "500k-frame evaluations; this run has 5-episode"),
        ("agent=dqn preset=sticky", 1e6, "dqn (dopamine)", " (it had scores from training episodes; this"),
        ("agent=der", 4e5, "der (vanhasselt2019)", "van Hasselt 2019 at 400k: 1.9"),
        ("agent=drq", 4e5, "drq_eps (atari100k)", "Atari 100k at 400k: 9.7 to 1"),
        ("agent=spr", 4e5, "spr (atari100k)", "Atari 100k at 400k: 11.5 to 1"),
        ("agent=bbf", 4e5, "bbf_rr2 (atari100k)", "Atari 100k at 400k"),
        ("agent=btr", 1e6, "btr (btr)", "Clark et al. at 1M"),
        ("agent=iqn preset=sticky", 1e6, None, None),
        ("agent=c51 preset=quick", 1e6, None, None),
        ("agent=c51 env.sticky_actions=0.1", 1e6, None, None),
        ("agent=c51 recipe=rainbow", 1e6, None, None),
    ],
)
def test_a_run_finds_the_reference_of_its_agent_and_protocol(
    write_composed, overrides, frames, reference, beside_the_score
):
    run = write_composed(f"{overrides} game=breakout", {int(frames): 5})
    board = build_board(Request(["runs"], finds_references=True))
    assert [column.name for column in board.references] == ([reference] if reference else [])
    found = reference_range(run)
    assert beside_the_score in str(found) if reference else found is None
    # Protocols that differ are never compared in silence.
    assert any("protocols differ" in each.text for each in caveats(board)) == bool(found and found.caution)


def test_status_and_the_training_log_give_the_range_beside_the_score(write_composed, capsys):
    run = write_composed("agent=c51 game=breakout", {2_000_000: 9.0, 3_000_000: 24.2})
    run.write_record(Record(eval_return=24.2))
    assert main(["status", "runs"]) == 0
    assert re.search(r"24\.2 +DQN Zoo at 3M: 19\.0 to 33\.5", capsys.readouterr().out)
    assert main(["status", "runs", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["jobs"][0]["reference"]["high"] == 33.46

    with closing(Progress(compose_config([f"run_dir={run.path}"]), 0)) as progress:
        progress.evaluated(run.read_results()[-1])
    assert "24.2 over 10 episodes; DQN Zoo at 3M: 19.0 to 33.5\n" in capsys.readouterr().out


def test_no_range_is_given_for_a_warm_start_or_a_damaged_run(write_run):
    assert reference_range(write_run([1]))
    assert reference_range(write_run([1], settings={"init_from": "other"})) is None
    assert reference_range(write_run([])) is None
    damaged = write_run([1])
    damaged.config_file.write_text("agent: 3\n")
    assert reference_range(damaged) is None


def test_status_reads_no_results_where_it_shows_no_range(write_run, monkeypatch, capsys):
    write_run([1])  # Its record has no score.
    write_run([1], agent="mine").write_record(Record(eval_return=1))
    monkeypatch.setattr(RunFolder, "read_results", lambda run: pytest.fail(f"{run.path} was read"))
    assert main(["status", "runs"]) == 0
    assert "reference" not in capsys.readouterr().out


def test_a_pair_at_equal_frames_is_not_marked_for_other_columns_frames_and_games(write_run, printed):
    write_run([1, 2], "c51", "breakout")
    text = printed("runs", "rowland2019", "--against", "dqn_zoo", "--columns", "rowland2019,c51")
    assert re.search(r"^c51 \(ours\) \[a,b\] ", text, re.M)
    assert re.search(r"^c51 \(ours\) vs c51 \(dqn_zoo\) +too few runs", text, re.M)


@pytest.mark.parametrize(("games", "is_whole"), [("boxing", False), ("atari26", True), ("atari57", True)])
def test_a_note_says_when_the_aggregates_are_not_a_benchmarks(scores, games, is_whole):
    notes = scores("rowland2019", "--games", games)["notes"]
    assert any("not a whole benchmark" in note for note in notes) != is_whole


def test_curves_that_share_no_evaluation_meet_where_the_shorter_ends(write_composed, scores, warned):
    write_composed("agent=c51 game=breakout", {0: 0, 400_000: 1, 1_200_000: 3, 1_600_000: 9})
    Path("c51.csv").write_text("game,frame,eval_return\nbreakout,0,0\nbreakout,1e6,10\nbreakout,2e6,20\n")
    (pair,) = scores("runs", "--against", "c51.csv")["comparisons"]
    assert pair["differences"]["breakout"]["score"] == pytest.approx(9 - 16)
    (pair,) = scores("runs", "--against", "dqn_zoo")["comparisons"]
    assert pair["placement"]["games"]["breakout"].items() >= {"frames": 1.6e6, "score": 9}.items()
    assert warned("runs --against dqn_zoo", "c51 (dqn_zoo) are interpolated")


@pytest.mark.parametrize("against", ["dqn_zoo", "bellemare2017"])
@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("agent,game,seed,score,frames\nc51,pong,0,5,3000000\nc51,pong,1,6,2000000\n", "unequal frames"),
        ("game,seed,frame,eval_return\npong,0,0,-21\n", "had 0 frames"),
    ],
)
def test_scores_that_can_meet_no_reference_are_told_why_and_offered_none(scores, text, reason, against):
    Path("c51.csv").write_text(text)
    table = scores("c51.csv", "--against", against)
    assert table["comparisons"][0]["losses"] is None
    assert reason in table["warnings"][0] and "--against" not in table["warnings"][0]


@pytest.mark.parametrize("arguments", ["runs --against dopamine", "runs --against btr", "runs sticky"])
def test_a_protocol_warning_spells_out_the_sticky_protocol(write_run, warned, arguments):
    write_run([1])
    write_run([1], settings=PRESETS["sticky"], under="sticky")
    assert warned(
        arguments, "protocols differ", "sticky actions at 0.25, no no-op starts", "no life-loss signal"
    )
    assert warned(arguments, "no sticky actions, up to 30 no-ops at the start", "a life-loss signal")


@pytest.mark.thorough
def test_a_reference_with_only_final_scores_says_so(write_composed, scores, warned):
    run = write_composed("agent=spr game=pong", {400_000: 1})
    table = scores("runs", "--against", "atari100k")
    assert (table["references"]["spr (atari100k)"]["rule"], table["warnings"]) == ("final evaluation", [])
    shutil.rmtree(run.path)
    write_composed("agent=spr game=pong eval.every_frames=200000", {200_000: 5, 400_000: 1})
    assert warned("runs --against atari100k", "spr took the best", "(atari100k) took the final")
    assert not warned("runs --against atari100k --rule final", "rules differ")


def test_every_shipped_namesake_that_is_another_agent_has_its_reason():
    for shipped in shipped_scores().values():
        others = {name for name in shipped.stand_for if suiting(agent_key(name), None)}
        assert others == shipped.unlike_ours.keys()


def test_an_agent_with_no_namesake_is_shown_once_beside_all_of_the_reference(write_run, printed):
    for game, score in (("breakout", 0), ("pong", 21), ("boxing", 100)):
        write_run([0, 0, score], "er_dqn", game)
    text = printed("runs", "--against", "dqn_zoo", "--format", "md")
    rows = [line.split(" | ") for line in text.splitlines() if line.startswith("| ")]
    labels = [row[0].removeprefix("| ") for row in rows]
    assert " vs " not in text and " over " not in text.replace("mean over", "")
    assert (labels.count("er_dqn"), labels.count("rainbow (dqn_zoo)")) == (3, 2)  # Ranked, beside, by game.
    assert "er_dqn is below all 7 agents on 1 of 3 games: breakout." in text
    assert any(row[0] == "| c51 (dqn_zoo)" and "2 of 3" in row for row in rows)


@pytest.mark.parametrize(
    ("against", "reason"), [("dqn_zoo", "takes 3 seeds of each"), ("btr", "no verdict without")]
)
@pytest.mark.parametrize("output_format", ["text", "md", "tex"])
def test_a_missing_verdict_or_interval_has_its_reason(write_run, printed, against, reason, output_format):
    write_run([1])
    text = printed("runs", "--against", against, "--format", output_format, "--full")
    assert reason in text and "no interval without 3 runs a game, or 5 of a lone game" in text


def test_frames_that_a_column_lacks_are_named_beside_those_it_has(write_run, warned):
    write_run([1, 2, 3])
    assert warned("runs --frames 10M", "c51 are at 3M frames", "10M")


@pytest.mark.parametrize(
    "overrides", ["agent=dqn recipe=pqn", "agent=c51 recipe=pqn", "agent=pqn", "agent=dqn rollout.steps=32"]
)
def test_a_run_that_learns_from_rollouts_is_no_replay_agents_namesake(
    write_composed, write_run, scores, printed, overrides
):
    run = write_composed(f"{overrides} game=pong", {1_000_000: 1})
    assert reference_range(run) is None
    assert not build_board(Request(["runs"], finds_references=True)).references
    Path("saved.csv").write_text(printed("runs", "--format", "csv"), encoding="utf-8")
    for source in ("runs", "saved.csv"):
        assert len(scores(source, "--against", "bellemare2017")["comparisons"]) == 3  # Every column.
    write_run([1], "iqn")
    for agent in ("dqn", "c51"):
        write_run([1], agent, under="replay")
    assert len(scores("replay", "--against", "runs")["comparisons"]) == 4


@pytest.mark.parametrize("recipe", ["quick", "sticky", "atari100k", "control", "minatar"])
def test_a_presets_recipe_names_a_column_only_under_another_preset(write_composed, scores, recipe):
    write_composed(f"agent=dqn recipe={recipe} game=pong", {1_000_000: 1})
    table = scores("runs", "--against", "bellemare2017")
    assert {name: each["protocol"] for name, each in table["agents"].items()} == {f"dqn-{recipe}": "paper"}
    assert [each["against"] for each in table["comparisons"]] == ["dqn (bellemare2017)"]
    assert build_board(Request(["runs"], as_in_papers=True)).columns[0].label == f"DQN + {recipe}"
    shutil.rmtree("runs")
    game = {"control": "CartPole-v1", "minatar": "MinAtar/Breakout-v1"}.get(recipe, "pong")
    for overrides in (f"recipe={recipe}", "seed=1"):
        write_composed(f"agent=dqn preset={recipe} game={game} {overrides}", {1000: 1})
    assert list(scores("runs")["agents"]) == ["dqn"]


@pytest.mark.parametrize(("seeds", "deals"), [(1, 6**3), (3, 56), (5, 252)])
def test_three_seeds_against_five_are_shuffled_whole(write_run, scores, seeds, deals):
    for game in ("alien", "amidar", "assault"):
        for seed in range(seeds):
            write_run([-1 - seed], game=game, seed=seed)
    table = scores("runs", "--against", "dqn_zoo")
    placement = table["comparisons"][0]["placement"]
    assert placement["verdict"] == "below"
    assert placement["p_value"] == pytest.approx(2 / deals)
    assert table["notes"][0].startswith(
        "c51 is below" if seeds == 1 else "Most or all seeds of c51 are below"
    )
