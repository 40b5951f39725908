import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from distrl.cli import main
from distrl.games import ATARI_57
from distrl.runs import Calibration
from distrl.scores.report.calibration import calibration
from distrl.scores.report.curves import normalised_curves, training_curves
from distrl.scores.report.style import assign_styles
from distrl.scores.request import BoardRequest

FIGURES = {"aggregates", "learning_curves", "profiles", "improvement", "training_curves"}


def report(*arguments):
    assert main(["report", *arguments, "--out", "out"]) == 0
    return Path("out/report.html")


def board(against=None):
    return BoardRequest(["runs"], against).board()


def test_one_unfinished_run_gets_every_figure_and_its_paper(write_run):
    write_run([-20], "c51", settings={"frames": 200_000_000}, status="running")
    page = report("runs").read_text(encoding="utf-8")
    for figure in FIGURES:
        assert Path(f"out/{figure}.pdf").read_bytes().startswith(b"%PDF")
        assert Path(f"out/{figure}.png").read_bytes().startswith(b"\x89PNG")
    assert all(text in page for text in ("1 run unfinished", "1M of 200M", "C51 (DQN Zoo)"))
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}


def test_a_game_without_baselines_gets_its_curve_alone(write_run):
    write_run([20, 200], game="CartPole-v1")
    assert "raw scores only" in report("runs").read_text(encoding="utf-8")
    assert [file.stem for file in Path("out").glob("*.png")] == ["training_curves"]


def test_the_grid_has_a_panel_a_game_with_the_published_score_in_the_agents_colour(write_run):
    for game in ATARI_57:
        write_run([1, 2], "er_dqn", game)
    full = board("rowland2019")
    panels = training_curves(full, assign_styles(full)).figure.axes
    assert [axes.get_title() for axes in panels] == sorted(ATARI_57)
    curve, level = panels[0].lines
    assert (list(curve.get_ydata()), level.get_ydata()[0]) == ([1, 2], 6212.0)
    assert (level.get_color(), level.get_linestyle()) == (curve.get_color(), "--")


def test_calibration_is_drawn_for_the_runs_that_have_it_and_a_damaged_one_is_named(write_run):
    folders = [write_run([1], seed=seed) for seed in range(3)]
    folders[0].write_calibration(Calibration(10, 0, 0.0, 2, 50, 0, [0.5, 0.9], [0.25, 0.75], 0.1, 0.4, -0.3))
    (folders[1].path / "calibration.json").write_text('{"levels": [0.5], "coverage": ["half"]}')
    runs = board()
    plot = calibration(runs, assign_styles(runs))
    drawn = [axes.lines[0].get_xydata().tolist() for axes in plot.figure.axes]
    assert drawn == [[[0.5, 0.25], [0.9, 0.75]], [[0.4, 0.1]], [[0, -0.3]]]
    assert f"{folders[1].path.name}/calibration.json is damaged" in plot.caption
    assert "Measured after 10 frames" in plot.caption
    assert "calibration.pdf" in report("runs").read_text(encoding="utf-8")


@pytest.mark.parametrize("variants", [3, 9, 12])
def test_no_two_variants_share_a_colour(write_run, variants):
    for size in range(variants):
        write_run([size], settings={"learning.batch_size": size})
    assert len({style.colour for style in assign_styles(board()).values()}) == variants


def test_the_aggregate_curve_ends_with_its_least_advanced_game(write_run):
    planned = {"frames": 3_000_000}
    write_run([0, 29.6, 29.6], game="freeway", seed=0, settings=planned)
    write_run([29.6], game="freeway", seed=1, settings=planned, status="running")
    write_run([-20.7, 14.6], game="pong", settings=planned, status="running")
    mixed = board()
    frames, percents = normalised_curves(mixed, mixed.columns[0])
    assert list(frames) == [1e6, 2e6]
    assert percents == pytest.approx(np.array([[50, 100], [0, 100]]))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_in_a_browser_tables_sort_by_number_and_names_stay_text():
    sync_api = pytest.importorskip("playwright.sync_api")
    name = "<script>document.title='ran'</script><i>$\\bad{$"
    Path("table.csv").write_text(f"game,{name},_b\nalien,900,1\nboxing,,1\npong,-20,1\nqbert,10000,1\n")
    address = report("table.csv").resolve().as_uri()
    with sync_api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.goto(address)
        table = page.locator("table.sortable")

        def games_after_clicking(heading):
            table.get_by_text(heading, exact=True).click()
            return table.locator("tbody th").all_text_contents()

        assert games_after_clicking(name) == ["qbert", "alien", "pong", "boxing"]
        assert games_after_clicking(name) == ["pong", "alien", "qbert", "boxing"]
        assert games_after_clicking("Game") == ["alien", "boxing", "pong", "qbert"]
        assert (page.title(), page.locator("script").count(), problems) == ("distrl report", 1, [])
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
