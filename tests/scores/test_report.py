import re
import shutil
from itertools import pairwise
from pathlib import Path

import matplotlib.style
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import distrl.scores.report
from distrl.cli import main
from distrl.configs.games import ATARI_57
from distrl.scores.analysis.board import build_board
from distrl.scores.choice import Choice
from distrl.scores.report.calibration import calibration
from distrl.scores.report.curves import learning_curves, training_curves
from distrl.scores.report.improvement import improvements
from distrl.scores.report.style import assign_styles
from distrl.scores.report.summaries import aggregates, profiles
from distrl.scores.request import Request
from distrl.scores.tables.caveats import caveats
from distrl.stored import Calibration

FIGURES = {"aggregates", "learning_curves", "profiles", "improvement", "training_curves"}


def report(*arguments):
    assert main(["report", *arguments, "--out", "out"]) == 0
    return Path("out/report.html")


def board(*sources, **options):
    return build_board(Request(sources or ["runs"], finds_references=True, as_in_papers=True, **options))


def drawn(draw, scored, *options):
    (plot,) = draw(scored, *options)
    return plot


def colours(scored):
    return {column.label: style.colour for column, style in assign_styles(scored).items()}


@pytest.mark.thorough
def test_one_unfinished_run_gets_every_figure_with_its_files_and_its_reference(write_run, monkeypatch):
    sizes, save = set(), Figure.savefig

    def measure_and_save(figure, *arguments, **options):
        save(figure, *arguments, **options)
        sizes.update(5.5 * text.get_size() / figure.get_figwidth() for text in figure.findobj(Text))

    monkeypatch.setattr(Figure, "savefig", measure_and_save)
    write_run([-20, -19], "c51", settings={"frames": 200_000_000}, status="running")
    page = report("runs").read_text(encoding="utf-8")
    assert min(sizes) >= 7  # Points, at the narrowest text width.
    for figure in FIGURES:
        assert Path(f"out/{figure}.pdf").read_bytes().startswith(b"%PDF")
        assert Path(f"out/{figure}.png").read_bytes().startswith(b"\x89PNG")
    assert "c51,pong,1000000,-20.0,," in Path("out/training_curves.csv").read_text()
    assert all(text in page for text in ("unfinished in 1 run", "2M of 200M", "C51 (DQN Zoo)"))
    files = {f"{figure}.{kind}" for figure in FIGURES for kind in ("pdf", "png", "csv")}
    assert set(re.findall(r'(?:src|href)="(?!data:|#)([^"]*)', page)) == files
    assert set(re.findall(r'href="#([^"]*)', page)) <= set(re.findall(r'id="([^"]*)', page))


def test_mixed_sources_with_unequal_games_keep_their_ranks_names_and_colours(write_run):
    write_run([900], "er_dqn", "breakout")
    write_run([1], "c51", "breakout")
    Path("far/away").mkdir(parents=True)
    rows = [f"{game},{1e6 * (game != 'breakout')},1" for game in ATARI_57]
    Path("far/away/lab.csv").write_text("\n".join(["game,rainbow,c51", *rows]))
    mixed = board("runs", "rowland2019", "far/away/lab.csv", choice=Choice.parse("", units=["raw"]))
    wide, narrow = (
        [(column.label, place) for column, place in each.places.items()] for each in mixed.rankings
    )
    assert wide == [
        ("Rainbow (lab)", 1),
        ("ER-DQN (Rowland 2019)", 2),
        ("QR-DQN-1 (Rowland 2019)", 3),
        ("ER-DQN Naive (Rowland 2019)", 4),
        ("C51 (lab)", 5),
    ]
    assert narrow == [("ER-DQN (ours)", 1), ("C51 (ours)", 2)]
    assert [each.basis for each in mixed.rankings] == ["IQM on 57 games", "IQM on Breakout"]
    assert [column.label for column in mixed.columns[:3]] == ["ER-DQN (ours)", "C51 (ours)", "Rainbow (lab)"]
    assert all(each.too_few_runs for each in mixed.improvements(everything=False))  # One run against one.
    budgets = caveats(mixed)[0]
    assert "ER-DQN (ours) and C51 (ours) had 1M frames" in budgets.text and "200M" in budgets.text
    assert {column.source_label for column in budgets.columns} == {"Rowland 2019"}

    found, elsewhere = colours(mixed), colours(board("rowland2019", "bellemare2017", "hessel2018"))
    assert found["ER-DQN (ours)"] == found["ER-DQN (Rowland 2019)"] == elsewhere["ER-DQN (Rowland 2019)"]
    assert found["C51 (ours)"] == found["C51 (DQN Zoo)"] == elsewhere["C51 (Bellemare 2017)"]
    assert found["Rainbow (lab)"] == elsewhere["Rainbow (Hessel 2018)"]
    assert len(set(found.values())) == 5
    assert len(set(assign_styles(mixed).values())) == len(found)


def test_an_own_agent_keeps_its_colour_beside_others(write_run):
    write_run([1], "mine")
    alone = colours(board())["mine"]
    write_run([5], "another")
    assert colours(board("runs", "rowland2019"))["mine (ours)"] == alone


def test_more_agents_than_colours_are_told_apart_by_their_markers():
    Path("table.csv").write_text("game," + ",".join(f"a{i}" for i in range(30)) + "\npong" + ",1" * 30)
    assert len(set(assign_styles(board("table.csv")).values())) == 30


def test_one_wild_evaluation_does_not_flatten_the_curves(write_run):
    write_run([500 + 10 * i for i in range(200)], "qr_dqn_1", "berzerk")
    plot = drawn(training_curves, board())
    assert plot.figure.axes[0].get_ylim()[1] < 6000 < 40_000 < plot.data.value.max()
    assert "beyond the axes" in plot.caption


def test_the_references_band_covers_the_same_frames_and_the_axes_fit_the_curves(write_run):
    write_run([1, 9, 25], game="breakout", settings={"frames": 200_000_000}, status="running")
    (axes,) = drawn(training_curves, board("runs", "bellemare2017")).figure.axes
    band = axes.collections[0].get_paths()[0].vertices
    assert tuple(band.max(axis=0)) == (3e6, 33.46)
    assert axes.get_xlim()[1] < 3.5e6 and axes.get_ylim()[1] < 45
    assert "748↑" in [text.get_text() for text in axes.texts]  # C51 after 200M frames.


def test_long_curves_among_the_sources_are_cut_where_the_runs_end(write_run):
    write_run([1, 9], game="breakout")
    plot = drawn(training_curves, board("runs", "btr"))
    assert plot.data.frames.max() == 2e6
    assert "cut at 2M" in plot.caption


def test_the_iqm_curve_has_its_interval_and_can_be_smoothed(write_run):
    for seed, last in enumerate([0, 0.25, 0.5, 0.75, 100]):
        write_run([0, last * 29.6], "mine", "freeway", seed)
    first, last = drawn(learning_curves, board()).data.to_dict("records")
    assert (first["value"], last["value"]) == pytest.approx((0, 50))
    assert last["low"] < 50 < last["high"]
    assert drawn(learning_curves, board(), 2).data.value.iloc[1] == pytest.approx(25)
    assert main(["report", "runs", "--out", "out", "--smooth", "0"]) == 2


@pytest.mark.thorough
def test_every_pair_that_is_asked_for_is_drawn(write_run):
    for agent in ("a", "b", "c", "d"):
        for game in ATARI_57[:6]:
            write_run([1], agent, game)
    rows = [row for plot in improvements(board(against="dqn_zoo")) for row in plot.data.itertuples()]
    assert len({(row.agent, row.against) for row in rows if "dqn_zoo" in row.against}) == 4 * 7


def test_pairs_on_one_game_share_a_panel_beside_pairs_on_many(write_run):
    for agent in ("c51", "dqn"):
        write_run([1], agent)
    narrow, wide = improvements(board("runs", "rowland2019"))
    assert [axes.get_title() for axes in narrow.figure.axes] == ["Pong"]
    assert (len(narrow.data), len(wide.data)) == (2, 2 * 57)


def test_a_game_without_baselines_gets_its_curve_alone(write_run):
    write_run([20, 200], game="CartPole-v1")
    assert "200.0" in report("runs").read_text(encoding="utf-8")
    assert [file.stem for file in Path("out").glob("*.png")] == ["training_curves"]


@pytest.mark.thorough
def test_the_grid_has_a_panel_a_game_with_the_published_score_in_the_agents_colour(write_run):
    for game in ATARI_57:
        write_run([1, 6000], "er_dqn", game)
    panels = drawn(training_curves, board()).figure.axes
    assert (len(panels), panels[0].get_title(), panels[-1].get_title()) == (57, "Alien", "Zaxxon")
    curve, level = panels[0].lines
    assert (list(curve.get_ydata()), level.get_ydata()[0]) == ([1, 6000], 6212.0)
    assert level.get_color() == curve.get_color()


@pytest.mark.thorough
def test_calibration_is_drawn_for_the_runs_that_have_it_and_a_damaged_one_is_named(write_run):
    folders = [write_run([1], seed=seed) for seed in range(3)]
    folders[0].write_calibration(Calibration(10, 0, 0.0, 2, 50, 0, [0.5, 0.9], [0.25, 0.75], 0.1, 0.4, -0.3))
    (folders[1].path / "calibration.json").write_text('{"levels": [0.5], "coverage": ["half"]}')
    plot = drawn(calibration, board())
    points = [axes.lines[0].get_xydata().tolist() for axes in plot.figure.axes]
    assert points == [[[0.5, 0.25], [0.9, 0.75]], [[0.4, 0.1]], [[0, -0.3]]]
    assert f"{folders[1].path.name}/calibration.json is damaged" in plot.caption
    assert "measured after 10 frames" in plot.caption
    assert "calibration.pdf" in report("runs").read_text(encoding="utf-8")


@pytest.mark.parametrize("variants", [3, 10, 13])
def test_no_two_variants_share_a_colour(write_run, variants):
    for size in range(variants):
        write_run([size], settings={"learning.batch_size": size})
    assert len({style.colour for style in assign_styles(board()).values()}) == variants


def test_the_aggregate_curve_ends_with_its_least_advanced_game(write_run):
    planned = {"frames": 3_000_000}
    write_run([0, 29.6, 29.6], game="freeway", seed=0, settings=planned)
    write_run([29.6], game="freeway", seed=1, settings=planned, status="running")
    write_run([-20.7, 14.6], game="pong", settings=planned, status="running")
    mean = drawn(learning_curves, board()).data.query("agent == 'c51' and measure == 'mean'")
    assert list(mean.frames) == [1e6, 2e6]
    assert list(mean.value) == pytest.approx([(50 + 0) / 2, 100])


@pytest.mark.thorough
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

        assert games_after_clicking(name) == ["Q*bert", "Alien", "Pong", "Boxing"]
        assert games_after_clicking(name) == ["Pong", "Alien", "Q*bert", "Boxing"]
        assert games_after_clicking("Game") == ["Alien", "Boxing", "Pong", "Q*bert"]
        assert (page.title(), page.locator("script").count(), problems) == ("distrl report", 1, [])
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_on_a_phone_nothing_overflows_names_stay_in_view_and_figures_enlarge():
    sync_api = pytest.importorskip("playwright.sync_api")
    address = report("rowland2019", "--rename", f"er_dqn={'long' * 20}").resolve().as_uri()
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.goto(address)
        assert page.locator("#summary tbody tr").first.bounding_box()["y"] < 400
        page.locator("img").first.click()
        assert page.locator("img").first.bounding_box()["width"] >= 1000
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        frame = page.locator(".scroll:has(.sortable)")
        frame.evaluate("frame => frame.scrollTo(10_000, 10_000)")
        assert frame.evaluate("frame => frame.scrollLeft * frame.scrollTop") > 0
        corner = frame.bounding_box()
        assert frame.locator("thead th").last.bounding_box()["y"] == pytest.approx(corner["y"], abs=1)
        assert frame.locator("tbody th").last.bounding_box()["x"] == pytest.approx(corner["x"], abs=1)


def test_a_run_with_one_evaluation_gets_no_curves(write_run):
    write_run([5])
    assert [*training_curves(board()), *learning_curves(board())] == []


def test_captions_and_legends_tell_only_of_what_is_drawn(write_run):
    write_run([1, 2], "mine")
    for draw in (training_curves, learning_curves, aggregates, profiles):
        assert not re.search("shading|level|mark|hollow|seeds are", drawn(draw, board()).caption, re.I)
    plot = drawn(training_curves, board("runs", "dabney2018", against="dqn_zoo"))
    assert "shading" in plot.caption and "mark" in plot.caption and "level" not in plot.caption
    assert plot.legend["IQN (Dabney 2018) at 200M frames"]["linestyle"] == ""


def test_one_seed_has_no_range_to_speak_of_however_many_agents_there_are(write_run):
    for agent in "abcdefg":
        write_run([1, 2], agent)
    assert (
        "seeds"
        not in (drawn(training_curves, board()).caption + drawn(learning_curves, board()).caption).lower()
    )
    assert all(
        "no interval without" in drawn(draw, board()).caption for draw in (learning_curves, aggregates)
    )


def test_the_page_says_why_it_has_no_verdict_and_no_figure(write_run):
    write_run([20], "mine", "CartPole-v1")
    page = report("runs").read_text(encoding="utf-8")
    assert all(text in page for text in ("no verdict on mine", "no curves", "no human-normalised figures"))


def test_a_band_fits_its_axes(write_run):
    for seed, scores in enumerate([[0, 0, 0]] * 9 + [[0, 50, 100]]):
        write_run(scores, "mine", "breakout", seed)
    assert drawn(training_curves, board()).figure.axes[0].get_ylim()[1] > 100


@pytest.mark.parametrize("words", [1, 8, 14])
def test_labels_of_several_lines_stand_apart(words):
    Path("table.csv").write_text(
        "game," + ",".join(f"{i}{' agent' * words}" for i in range(5)) + "\npong" + ",1" * 5
    )
    with matplotlib.style.context(Path(distrl.scores.report.__file__).with_name("paper.mplstyle")):
        figure = drawn(aggregates, board("table.csv")).figure
        figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert min(above.y0 - below.y1 for above, below in pairwise(boxes)) > 0.05 * figure.dpi


def test_no_number_is_minus_zero(write_run, printed):
    write_run([-0.01], "mine", "boxing")
    write_run([-20.71], "mine", "pong")
    write_run([-20.7], "other", "pong", under="other")
    assert not re.search(r"-0\.0\b", printed("runs", "--against", "other", "--full"))


def test_budgets_that_share_an_axis_are_labelled_and_get_no_lead(write_run):
    write_run([1, 2], "mine")
    scored = board("runs", "dabney2018", against="hessel2018")
    labels = [text.get_text() for text in drawn(aggregates, scored).figure.axes[0].get_yticklabels()]
    assert [re.search(r"at\s(\w+)\sframes", label)[1] for label in labels] == ["2M", "200M", "200M"]
    assert "mine" not in {agent for plot in improvements(scored) for agent in plot.data.agent}


def test_figures_draw_the_maths_of_a_new_name_and_no_other():
    Path("table.csv").write_text("game,a,$b$\npong,2,1\n")
    choice = Choice.parse("", [r"a=$\kappa$ at $5"])
    axes = drawn(aggregates, build_board(Request(["table.csv"], choice=choice))).figure.axes[0]
    assert [text.get_text() for text in axes.get_yticklabels()] == [r"$\kappa$ at \$5", r"\$b\$"]


@pytest.mark.parametrize(
    ("name", "label"),
    [
        (r"$\lambda \le 1$", r"$\lambda \leq 1$"),
        (r"top $5\%$", r"top $5\%$"),
        (r"$\nosuch$", r"\$\nosuch\$"),
        (f"{'long ' * 6}$f(a, b) - c$ too", f"{' '.join(['long'] * 6)}\n$f(a, b) - c$ too"),
    ],
)
def test_maths_is_wrapped_whole_and_never_stops_a_figure(name, label):
    Path("table.csv").write_text("game,a\npong,2\n")
    plot = drawn(aggregates, build_board(Request(["table.csv"], choice=Choice.parse("", [f"a={name}"]))))
    plot.figure.draw_without_rendering()
    assert plot.figure.axes[0].get_yticklabels()[0].get_text() == label
    assert (name in plot.caption) == ("nosuch" in name)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("frames", "arguments"),
    [
        ([400_000], "--against dqn_zoo --columns c51"),
        ([100_000, 300_000], ""),
        ([100_000, 300_000], "dqn_zoo --games pong --columns c51"),
        ([0], "--against dqn_zoo"),
    ],
)
def test_a_log_that_ends_before_its_reference_starts_gets_a_report(frames, arguments):
    rows = "".join(f"pong,{at},1,paper\n" for at in frames)
    Path("c51.csv").write_text(f"game,frame,eval_return,protocol\n{rows}")
    assert "C51 (DQN Zoo)" in report("c51.csv", *arguments.split()).read_text(encoding="utf-8")
    assert Path("out/learning_curves.png").exists() == (len(frames) > 1)


def test_games_whose_evaluations_do_not_overlap_get_no_aggregate_curve():
    Path("log.csv").write_text("game,frame,eval_return\npong,1,1\npong,2,1\nalien,3,1\nalien,4,1\n")
    assert not list(learning_curves(board("log.csv")))


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_worse_games_are_linked_focus_stays_in_view_and_print_keeps_every_column(write_run, monkeypatch):
    sync_api = pytest.importorskip("playwright.sync_api")
    monkeypatch.setattr("distrl.scores.report.chain", lambda *plots: [])  # The figures take most of the time.
    for game in ATARI_57[:30]:
        for agent in ("mine", "c51", "dqn", "iqn"):
            write_run([-5 if game == ATARI_57[29] else 1e6], agent, game)
    address = report("runs", "--against", "dqn_zoo").resolve().as_uri()
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 700, "height": 600})
        page.goto(address)
        assert set(page.locator("#verdicts a").all_text_contents()) == {"Krull"}
        assert "bank_heist" not in page.inner_text("body") and "mine (ours)" in page.inner_text("#summary")
        is_on_top = """element => {
            const box = element.getBoundingClientRect();
            return element.contains(document.elementFromPoint(box.left + 1, box.top + box.height / 2));
        }"""
        for link in page.locator("#verdicts a").all():
            link.click()
            page.evaluate("new Promise(requestAnimationFrame)")
            assert page.locator("mark:target").text_content().strip() == "-5.0"
            assert page.locator("mark:target").evaluate(is_on_top)
            assert page.locator("table:has(mark:target) thead th").first.evaluate(is_on_top)
        buttons = page.locator("table.sortable").last.locator("button")
        buttons.last.focus()
        for _ in range(buttons.count() - 1):
            page.keyboard.press("Shift+Tab")
            assert page.locator(":focus").evaluate(is_on_top)

        page.emulate_media(media="print")
        assert page.evaluate("document.documentElement.scrollWidth") <= 700
        assert page.locator("th:visible", has_text="% points").count() == 3
        assert page.locator("th button:visible").count() == 0  # A second sheet would leave them blank.
