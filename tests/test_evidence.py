"""The manual's tables of Atari 100k, against the runs and references that they report."""

from pathlib import Path

import numpy as np
import pytest

import distrl
from distrl.configs.games import GAME_SETS, canonical_game
from distrl.scores.identity import agent_key
from distrl.scores.readers.shipped import read_shipped
from distrl.scores.rules import ScoringRule
from distrl.stored import RunFolder

CHECKOUT = Path(__file__).parents[1]


def printed_rows():
    table = (CHECKOUT / "docs/evidence.md").read_text().partition("\n| game |")[2].partition("\n| IQM")[0]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]
    return {canonical_game(title.replace("\\", "")): cells for title, *cells in rows}


def published_der(name):
    return next(one.scores for one in read_shipped(name, ScoringRule()).columns if one.heading == "der")


def shows(cell, score):
    digits = cell.strip("*").replace(",", "").replace("−", "-")
    return abs(float(digits) - score) <= 0.5001 * 10 ** -len(digits.partition(".")[2])


@pytest.mark.parametrize(("position", "folder"), [(0, "atari100k_er_dqn"), (1, "atari100k")])
def test_the_table_has_every_stored_run_and_marks_the_low_ones(position, folder):
    (agent,) = distrl.scores(CHECKOUT / "evidence" / folder)["agents"].values()
    cells = {game: row[position] for game, row in printed_rows().items() if row[position]}
    theirs = published_der("atari100k")
    assert cells.keys() == agent["scores"].keys()
    for game, cell in cells.items():
        score = agent["scores"][game]["score"]
        assert shows(cell, score), game
        assert cell.startswith("**") == (score < np.percentile(theirs[game], 5)), game


def test_the_pages_give_the_iqms_of_the_whole_benchmark():
    agents = distrl.scores(CHECKOUT / "evidence/atari100k_er_dqn", CHECKOUT / "evidence/atari100k")["agents"]
    assert [agent["games"] for agent in agents.values()] == [26, 26]
    for page in ("README.md", "docs/evidence.md"):
        assert all(f"{agent['iqm']:.1f}%" in (CHECKOUT / page).read_text() for agent in agents.values())


@pytest.mark.parametrize("run", sorted(CHECKOUT.glob("evidence/single_games/*")), ids=lambda run: run.name)
def test_the_table_of_single_games_has_every_stored_run(run):
    config, result = RunFolder(run).read_config(), distrl.read_results(run)[-1]
    command = f"| `agent={config['agent']['name']} game={config['game']}"
    row = (CHECKOUT / "docs/evidence.md").read_text().partition(command)[2]
    assert shows(row.split("|")[1].strip(), result.eval_return)


@pytest.mark.parametrize(
    "run",
    sorted([*CHECKOUT.glob("evidence/h100/breakout/*"), *CHECKOUT.glob("evidence/h100/single_games/*")]),
    ids=lambda run: run.name,
)
def test_the_table_of_gpu_runs_has_every_stored_run(run):
    config, result = RunFolder(run).read_config(), distrl.read_results(run)[-1]
    table = (CHECKOUT / "docs/evidence.md").read_text().partition("\n| run | ours |")[2].partition("\n\n")[0]
    cells = {
        agent_key(row.split("|")[1].partition(" at ")[0]): row.split("|")[2] for row in table.splitlines()[2:]
    }
    assert shows(cells[agent_key(config["agent"]["name"] + config["game"])].strip(), result.eval_return)


def test_the_table_has_the_shipped_references():
    rows, paper, runs = printed_rows(), published_der("vanhasselt2019"), published_der("atari100k")
    assert rows.keys() == set(GAME_SETS["atari26"])
    for game, row in rows.items():
        expected = np.mean(paper[game]), np.mean(runs[game]), np.percentile(runs[game], 5)
        assert all(shows(*pair) for pair in zip(row[2:], expected, strict=True)), (game, expected)
