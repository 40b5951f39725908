"""Which runs share a column, and what it is called."""

import re
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

from distrl.configs.stored import stored_config
from distrl.stored import Record, RunFolder
from distrl.stored.settings import flatten

RELEASED_RUN = Path(__file__).parents[1] / "fixtures" / "run_format_1"


def test_a_released_run_pools_with_one_that_has_every_later_key(scores):
    for name in ("old", "new"):
        Path("runs", name).mkdir(parents=True)
        for file in ("config.yaml", "results.csv", "run.json"):
            shutil.copy(RELEASED_RUN / file, Path("runs", name))
    new = RunFolder(Path("runs/new"))
    stored = new.read_config()
    today = asdict(stored_config(stored)) | {"seed": stored["seed"] + 1}
    assert "optimizer.weight_decay" in flatten(today).keys() - flatten(stored)
    new.write_config(today)
    assert list(scores("runs")["agents"]) == ["er_dqn"]

    today["optimizer"]["weight_decay"] = 0.1
    new.write_config(today)
    names = {"er_dqn (optimizer.weight_decay=0.0)", "er_dqn (optimizer.weight_decay=0.1)"}
    assert set(scores("runs")["agents"]) == names


def test_a_recipe_makes_a_short_column_that_is_set_against_the_recipes_agent(write_composed, scores, printed):
    for overrides in ("agent=er_dqn recipe=der", "agent=er_dqn", "agent=der", "agent=der recipe=der seed=1"):
        write_composed(f"{overrides} preset=atari100k", {400_000: 1})
    table = scores("runs", "--against", "vanhasselt2019")
    assert set(table["agents"]) == {"er_dqn-der", "er_dqn", "der"}
    assert [each["against"] for each in table["comparisons"] if each["agent"] == "er_dqn-der"] == [
        "der (vanhasselt2019)"
    ]
    assert "ER-DQN + DER" in printed("runs", "--format", "tex-table")
    Path("saved.csv").write_text(printed("runs", "--format", "csv"), encoding="utf-8")
    assert scores("saved.csv", "--against", "vanhasselt2019")["comparisons"] == table["comparisons"]


def test_a_warm_start_is_never_pooled_and_is_marked(write_run, scores, printed):
    write_run([1], seed=0)
    write_run([3], seed=1, settings={"init_from": None})
    write_run([20], seed=2, settings={"init_from": "runs/breakout/first"})
    found = {name: agent["scores"]["pong"]["score"] for name, agent in scores("runs")["agents"].items()}
    assert found == {"c51": 2, "c51 (init_from=runs/breakout/first)": 20}
    text = printed("runs")
    assert "c51 (init_from=first) [a]" in text
    assert re.search(r"Warning \[a\]: .*frames of c51 \(init_from=first\).* started from", text)


def test_warm_starts_from_one_folder_are_pooled_only_if_its_network_was_the_same(write_run, scores):
    for seed, frames in enumerate([100, 100, 200]):
        run = write_run([frames], seed=seed, settings={"init_from": "runs/first"})
        run.write_record(Record(status="finished", origin={"sha256": f"ab{frames}", "frames": frames}))
    assert sorted(agent["scores"]["pong"]["score"] for agent in scores("runs")["agents"].values()) == [
        100,
        200,
    ]


def test_labels_name_a_folder_only_where_nothing_else_tells_columns_apart(write_run, printed):
    write_run([1], "c51", under="study/first")
    write_run([2], "iqn", under="study/second")
    assert re.search(r"^iqn +1 .*\nc51 +2 ", printed("study/first", "study/second"), re.MULTILINE)
    assert "\nc51 (ours) " in printed("study/first", "study/second", "mnih2015")
    write_run([3], "c51", under="study/second")
    assert "\nc51 (second) " in printed("study/first", "study/second")


def test_columns_are_renamed_chosen_and_ordered(write_run, scores):
    write_run([1], "er_dqn")
    for rate in (1, 2):
        write_run([5], "c51", settings={"optimizer.lr": rate})
    options = ("--rename", "er_dqn=Ours", "--rename", "c51=Cat", "--columns", "Ours,er_dqn_naive,c51")
    names = ["Ours", "er_dqn_naive", "Cat (optimizer.lr=1)", "Cat (optimizer.lr=2)"]
    assert list(scores("runs", "rowland2019", *options)["agents"]) == names


def test_a_renamed_column_keeps_its_counterpart(write_run, scores):
    write_run([1], "c51")
    (comparison,) = scores("runs", "--against", "dqn_zoo", "--rename", "c51=dqn")["comparisons"]
    assert (comparison["agent"], comparison["against"]) == ("dqn", "c51 (dqn_zoo)")


@pytest.mark.parametrize(
    ("renaming", "problem"),
    [("er_dqn", "takes OLD=NEW"), ("er_dq=A", "Did you mean er_dqn"), ("er_dqn=qr_dqn_1", "two columns")],
)
def test_a_bad_renaming_is_refused(refusal, renaming, problem):
    assert problem in refusal("rowland2019", "--rename", renaming)
