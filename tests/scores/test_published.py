import re
import subprocess
import sys

import pytest

from distrl.configs.games import ATARI_57
from distrl.scores.baselines import Baselines


@pytest.mark.parametrize(
    ("table", "agent", "mean", "mean_with_other_pinball", "median", "above_human"),
    [
        ("rowland2019", "er_dqn", 872.5, 1684.2, 187.6, 40),
        ("rowland2019", "er_dqn_naive", 753.3, 1423.9, 166.6, 39),
        ("rowland2019", "qr_dqn_1", 747.2, 1380.1, 173.8, 38),
        ("dabney2017", "qr_dqn_1", 915.2, 1702.3, 210.7, 41),
        ("dabney2017", "qr_dqn_0", 881.1, 1663.8, 199.2, 38),
        ("bellemare2017", "c51", 701.1, 1767.3, 177.7, 40),
        ("bellemare2017", "dqn", 227.7, 432.6, 79.1, 24),
    ],
)
def test_published_aggregates(scores, table, agent, mean, mean_with_other_pinball, median, above_human):
    for options, expected_mean in (([], mean), (["--pinball-random", "16256.9"], mean_with_other_pinball)):
        found = scores(table, *options)["agents"][agent]
        assert (found["games"], found["above_human"]) == (57, above_human)
        assert (found["mean"], found["median"]) == pytest.approx((expected_mean, median), abs=0.05)


def test_rowland_has_its_three_columns_and_needs_no_warning(scores):
    table = scores("rowland2019")
    assert list(table["agents"]) == ["er_dqn", "qr_dqn_1", "er_dqn_naive"]
    assert table["warnings"] == table["improvements"] == []


def test_van_hasselts_table_is_marked_second_hand_and_has_the_papers_median(scores):
    table = scores("vanhasselt2019", "--rule", "final")
    der = table["agents"]["der"]
    assert (der["games"], der["frames"], der["protocol"]) == (26, 400_000, "Atari 100k")
    assert (der["median"], der["iqm"], der["mean"]) == pytest.approx((16.1, 14.2, 28.5), abs=0.05)
    assert any("Second-hand" in note for note in table["notes"]) and not table["warnings"]


def test_every_game_has_baselines():
    baselines = Baselines()
    assert set(baselines.human) == set(ATARI_57)
    assert all(baselines.human[game] > baselines.random[game] for game in ATARI_57)


@pytest.mark.thorough
def test_every_listed_table_carries_its_citation_protocol_and_provenance(scores, printed):
    tables = scores()["tables"]
    assert {name: table["games"] for name, table in tables.items() if table["games"] < 57} == {
        "dopamine": 55,
        "btr": 55,
        "atari100k": 26,
        "vanhasselt2019": 26,
        "hessel2018": 54,
        "mnih2015": 49,
    }
    for name, table in tables.items():
        for text in (printed(), printed(name)):
            assert all(table[fact] in text for fact in ("citation", "protocol", "provenance"))


def test_five_minute_games_are_flagged_as_another_protocol(scores):
    table = scores("mnih2015", "--against", "bellemare2017")
    (warning,) = table["warnings"]
    assert re.search(r"protocols differ.* dqn had .*18k frames; dqn \(bellemare2017\) had .*108k", warning)
    assert any("cover 49 games" in note for note in table["notes"])
    (comparison,) = table["comparisons"]
    assert comparison["against"] == "dqn (bellemare2017)"
    assert comparison["ours"]["games"] == comparison["theirs"]["games"] == 49


def test_a_rule_cannot_change_a_published_score_and_says_so(scores):
    table = scores("dabney2018", "--rule", "final", "--frames", "10M")
    assert table["agents"]["iqn"]["rule"] == "best evaluation"
    rule, frames = table["warnings"]
    assert "final was not applied" in rule and "iqn" in rule
    assert "10M" in frames and "iqn" in frames


def test_a_mistyped_table_gets_the_nearest_name(refusal):
    assert "Did you mean rowland2019" in refusal("rowland2018")


def test_scoring_imports_no_heavy_library(write_run):
    write_run([1.0])
    program = (
        "import sys; from distrl.cli import main; assert main(['scores', 'runs']) == 0;"
        "sys.exit(bool({'torch', 'hydra', 'matplotlib', 'pandas', 'scipy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0
