import json

import pandas as pd
import pytest

import distrl
from distrl.cli import main
from distrl.runs.logger import Logger
from distrl.stored import RunFolder
from distrl.sweeps.status.states import read_statuses

RATES = {
    "usual": {},
    "zippy rate": {"optimizer": {"lr": 0.01}},
    "a low-rate": {"optimizer.lr": 0.001},
}


def variant_folders(sweep_dir):
    return list(dict.fromkeys(status.name.partition("/")[0] for status in read_statuses(sweep_dir)))


def test_names_label_folders_status_and_tables_in_the_files_order(experiment, stand_in, sweep_dir):
    stand_in.order("score")
    assert experiment(RATES) == 0
    assert variant_folders(sweep_dir) == ["dqn,usual", "dqn,zippy_rate", "dqn,a_low-rate"]
    table = distrl.scores(sweep_dir)
    assert list(table["agents"]) == list(RATES)
    assert "Game & usual & zippy rate & a low-rate" in table.render("tex-table")


def test_each_variant_is_set_against_the_first_with_an_interval(experiment, stand_in, sweep_dir):
    stand_in.order("score")
    assert experiment(RATES, "seeds=3") == 0
    contrasts = distrl.scores(sweep_dir)["contrasts"]
    assert [(one["agent"], one["against"]) for one in contrasts] == [(name, "usual") for name in [*RATES][1:]]
    lead = contrasts[0]["leads"]["CartPole-v1"]
    # The seeds score 0, 1 and 2 more, so the standard error is 0.82. With 1.7 degrees of freedom, t is 5.1.
    assert lead["value"] == pytest.approx(7) and lead["interval"] == pytest.approx([2.85, 11.15], abs=0.15)
    assert contrasts[0]["probability"]["value"] == 1


def test_crossed_variants_meet_the_first_at_their_own_swept_value(experiment, stand_in, sweep_dir):
    stand_in.order("score")
    assert experiment({"usual": {}, "fast": {"optimizer.lr": 0.01}}, "replay.n_step=1,3") == 0
    assert contrasted(sweep_dir) == [
        (f"fast (replay.n_step={n})", f"usual (replay.n_step={n})") for n in (1, 3)
    ]


def contrasted(sweep_dir):
    return [(one["agent"], one["against"]) for one in distrl.scores(sweep_dir)["contrasts"]]


def test_a_variant_meets_the_first_of_its_own_agent_though_that_lacks_a_swept_key(
    experiment, stand_in, sweep_dir
):
    stand_in.order("score")
    variants = {"uniform": {}, "prioritized": {"replay.prioritized": True}}
    assert experiment(variants, "agents=[dqn,c51]", "replay.priority_exponent=0.4,0.7") == 0
    assert len(pairs := contrasted(sweep_dir)) == 4
    assert all(("c51" in variant) == ("c51" in first) for variant, first in pairs)


def test_a_variant_meets_the_first_under_its_own_protocol(experiment, stand_in, sweep_dir):
    stand_in.order("score")
    variants = {"usual": {}, "fast": {"optimizer.lr": 0.01}}
    assert experiment(variants, "eval.episodes=2") == experiment(variants, "eval.episodes=7", "seeds=2") == 0
    assert len(pairs := contrasted(sweep_dir)) == 2
    assert all(variant.removeprefix("fast") == first.removeprefix("usual") for variant, first in pairs)


def test_a_swept_precision_is_not_pooled(benchmark, stand_in, sweep_dir):
    stand_in.order("score")
    assert benchmark("precision=fp32,bf16") == 0
    assert len(distrl.scores(sweep_dir)["agents"]) == 2


@pytest.mark.parametrize("first", [800, 1600])
def test_a_schedule_follows_the_budget_that_is_added(first, stand_in, sweep_dir):
    pqn = ["train", "-m", "agent=pqn", "game=CartPole-v1", "num_envs=4", "rollout.steps=8", "device=cpu"]
    for frames in (first, "800,1600"):
        assert main([*pqn, f"frames={frames}", f"sweep_dir={sweep_dir}"]) == 0
    schedules = [(start["frames"], *start["extensions"].values()) for start in stand_in.starts]
    assert sorted((frames, anneal["over_frames"]) for frames, anneal in schedules) == [
        (800, 800),
        (1600, 1600),
    ]


def test_variants_that_differ_only_in_rounding_are_not_pooled(experiment, stand_in, sweep_dir):
    stand_in.order("score")
    assert experiment({"exact": {}, "rounded": {"precision": "bf16"}}) == 0
    assert list(distrl.scores(sweep_dir)["agents"]) == ["exact", "rounded"]


def test_only_what_is_new_runs_and_it_inherits_no_other_variants_settings(experiment, stand_in, sweep_dir):
    assert experiment({"fast": {"optimizer.lr": 0.01}}) == 0
    assert experiment({"usual": None, "renamed": {"optimizer.lr": 0.01}}, "seeds=2") == 0
    started = sorted((start["optimizer"]["lr"], start["seed"]) for start in stand_in.starts)
    assert started == [(0.003, 0), (0.003, 1), (0.01, 0), (0.01, 1)]
    labels = json.loads((sweep_dir / "sweep.json").read_text())["labels"]
    assert {folder: label["name"] for folder, label in labels.items()} == {
        "dqn,usual": "usual",
        "dqn,fast": "renamed",
    }


def test_two_experiments_with_the_same_names_stay_apart(experiment, stand_in, tmp_path):
    stand_in.order("score")
    for name in "ab":
        assert experiment(RATES, f"sweep_dir={tmp_path}/runs/{name}") == 0
    table = distrl.scores(tmp_path / "runs")
    assert len(table["agents"]) == 6
    assert [(one["agent"][-2], one["against"][-2]) for one in table["contrasts"]] == [("a", "a")] * 2 + [
        ("b", "b")
    ] * 2


def test_a_network_that_is_added_later_has_all_its_settings(stand_in, sweep_dir):
    command = [
        "benchmark",
        "agents=dqn",
        "games=pong",
        "preset=smoke",
        "device=cpu",
        f"sweep_dir={sweep_dir}",
    ]
    assert main([*command, "network=nature"]) == main([*command, "network=nature,hadamax"]) == 0
    assert [start["network"]["layer_norm"] for start in stand_in.starts] == [False, True]


@pytest.mark.parametrize(
    ("variants", "typed", "cause"),
    [
        ("a: {}\nb: {optimizer.lr: 3.0e-3}", [], "'a' and 'b' have the same config"),
        (
            "a: {}\nb: {network.noisy_sigma: 0.3}\nc: {network: {noisy: true, noisy_sigma: 0.3}}",
            [],
            "same config",
        ),
        ("a: {}\na: {optimizer.lr: 0.1}", [], "duplicate"),
        ("a: {}\nb: {optimizer.lr: 0.1}", ["optimizer.lr=0.2"], "'b' sets optimizer.lr"),
        ("a: {seeds: 3}", [], "cannot set seeds"),
        ("a: {launcher.slots: 3}", [], "cannot set launcher.slots"),
        ("a: {optimizer.lr: '0.1,0.2'}", [], "several values"),
        ("a: {optimiser.lr: 0.1}", [], "optimizer.lr"),
        ("0.1: {}", [], "in quotes"),
        ("off: {}", [], "in quotes"),
        ("- a\n- b", [], "must hold names"),
        ("a: 3", [], "must hold names"),
    ],
)
def test_bad_variants_are_refused(variants, typed, cause, experiment, sweep_dir, capsys):
    assert experiment(variants, *typed) == 2
    assert cause in capsys.readouterr().err
    assert not sweep_dir.exists()


def test_any_name_stays_inside_the_sweep(experiment, stand_in, sweep_dir):
    stand_in.order("score")
    names = ["../up", "κ", "λ", "5"]
    assert experiment({name: {"optimizer.lr": (1 + i) / 100} for i, name in enumerate(names)}) == 0
    assert len(list(sweep_dir.glob("dqn,*/CartPole-v1/seed0"))) == 4
    assert list(distrl.scores(sweep_dir)["agents"]) == names


def test_a_report_draws_a_logged_metric_by_variant(experiment, stand_in, sweep_dir, tmp_path, capsys):
    stand_in.order("score")
    assert experiment({"usual": {}, "fast": {"optimizer.lr": 0.01}}, "seeds=2") == 0
    for scale, run in enumerate(sorted(sweep_dir.glob("*/*/seed*")), start=1):
        logger = Logger(RunFolder(run))
        logger.rewrite_events()
        for frames in (100, 200):
            logger.add_training_point(frames, {"redo/dormant": scale * frames})
    command = ["report", str(sweep_dir), "--out", str(out := tmp_path / "report"), "--metric"]
    assert main([*command, "redo/dormnat"]) == 2
    assert "Did you mean redo/dormant" in capsys.readouterr().err
    assert main([*command, "redo/dormant"]) == 0
    assert pd.read_csv(out / "metric_redo_dormant.csv")[
        ["agent", "frames", "value", "low", "high"]
    ].values.tolist() == [
        ["usual", 100, 350, 300, 400],
        ["usual", 200, 700, 600, 800],
        ["fast", 100, 150, 100, 200],
        ["fast", 200, 300, 200, 400],
    ]
    assert {file.suffix for file in out.glob("metric_*")} == {".csv", ".pdf", ".png"}
    assert "fast minus usual" in (out / "report.html").read_text()
