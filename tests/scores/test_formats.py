import csv
import io
import re
import shutil
import subprocess
from itertools import combinations
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from distrl.scores.formats import FORMATS

AWKWARD_NAMES = ("=1+1", "'quoted", "[bold]50%_a&b#{c}$~^\\", "<b>x</b>|*y*; κΛλ é 中")


@pytest.fixture
def study(write_run):
    """Awkward names, two seeds, and every reason for a warning."""
    for i, name in enumerate(AWKWARD_NAMES):
        for seed in range(2):
            write_run([1.234, i + seed / 3], name, seed=seed)
            write_run([-9000 - i, -9500], name, "skiing", seed)
    write_run([0.5], settings={"env.sticky_actions": 0.25, "frames": 10**7}, status="stopped")
    write_run([], status="running")
    return "runs"


@pytest.mark.parametrize("output_format", FORMATS)
def test_every_format_warns_and_states_its_method(study, printed, output_format):
    text = printed(
        study,
        "--against",
        "dabney2018",
        "--rule",
        "final",
        "--pinball-random",
        "16256.9",
        "--format",
        output_format,
        "--full",
    )
    for statement in (
        "sticky actions", "had 1M frames", "best evaluation", "played pong", "cannot be compared with",
        "unfinished in 1 run", "no evaluation yet", "final evaluation",
        "Video Pinball random score of 16256.9", "Dabney et al. 2018",
    ):  # fmt: skip
        assert statement in text.replace("Pong", "pong")  # A paper's table spells it so.


@pytest.mark.parametrize(
    "arguments",
    ["runs --against dabney2018", "rowland2019 --against dabney2018", "vanhasselt2019 --against mnih2015"],
)
def test_our_csv_reads_back_to_the_same_table(study, printed, scores, arguments):
    source, *against = arguments.split()
    Path("saved.csv").write_text(printed(source, *against, "--format", "csv"), encoding="utf-8")
    before, after = scores(source, *against), scores("saved.csv", *against)
    for table in (before, after):  # These name the source.
        del table["notes"]
        for agent in table["agents"].values():
            del agent["source"]
    assert after == before


def test_csv_is_rectangular_and_holds_no_formula(study, printed):
    rows = list(csv.reader(io.StringIO(printed(study, "--format", "csv"))))
    assert len({len(row) for row in rows}) == 1
    cells = {cell for row in rows for cell in row}
    assert {"'=1+1", "-9000.0", "iqm", "probability_of_improvement"} < cells
    assert not any(cell.startswith("=") for cell in cells)


def test_markdown_names_render_as_text(study, printed):
    tokens = MarkdownIt("commonmark").enable("table").parse(printed(study, "--format", "md"))
    plain = {token.children[0].content for token in tokens if token.children and len(token.children) == 1}
    assert set(AWKWARD_NAMES) < plain
    assert not any(child.type == "html_inline" for token in tokens for child in token.children or [])


def test_terminal_tables_fit_the_screen_and_lose_no_digit(printed, monkeypatch):
    for width in (80, 50, 20):
        monkeypatch.setenv("COLUMNS", str(width))
        text = printed("rowland2019")
        rows = [line for line in text.splitlines() if line.startswith("atlantis")]
        assert re.findall(r"\d{3},\d{3}\.\d", " ".join(rows)) == ["974,408.3", "947,995.0", "939,050.0"]
        assert max(map(len, rows)) <= max(width, 50)


def test_terminal_shows_markup_as_typed_and_drops_control_codes(write_run, printed):
    write_run([1], "[bold]a\x1b[2J")
    text = printed("runs")
    assert "[bold]a" in text
    assert "\x1b" not in text


def test_latex_puts_the_best_in_bold(printed):
    text = printed("rowland2019", "--format", "tex")
    assert r"er\_dqn & 1 & \textbf{264.3} & \textbf{187.6} &" in text
    assert r"qr\_dqn\_1 & 2 & 230.2 & 173.8 &" in text
    assert r"\textbf{16.2}" in text  # The lowest optimality gap.
    assert r"ice\_hockey & $-$2.7 & 70.2 & \textbf{$-$1.7} &" in text


def test_one_latex_table_holds_the_users_columns_beside_the_papers(write_run, printed):
    write_run([20.9], "er_dqn")
    text = printed("runs", "rowland2019", "--rename", "er_dqn=Ours", "--format", "tex-table")
    assert text.count(r"\begin{tabular}") == 1
    assert r"Game & Ours & \shortstack[r]{ER-DQN\\(Rowland 2019)} & " in text
    assert r"Alien & - & 6,212.0 & \textbf{7,279.5} & 5,056.2 \\" in text


@pytest.mark.thorough
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on PATH")
@pytest.mark.parametrize("main_file", ["scores.tex", "paper.tex"])
def test_latex_compiles_alone_and_inside_a_paper(study, printed, main_file):
    text = printed(study, "rowland2019", "--against", "dabney2018", "--format", "tex")
    Path("scores.tex").write_text(text, encoding="utf-8")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}"
        r"\begin{document}\input{scores}\typeout{After it}\end{document}"
    )
    latex = subprocess.run(["pdflatex", "-interaction=nonstopmode", main_file], capture_output=True)
    log = latex.stdout.decode(errors="replace")
    assert latex.returncode == 0, log
    assert "Output written" in log
    assert ("After it" in log) == (main_file == "paper.tex")


def test_programs_get_a_rank_for_every_agent_and_every_pair_that_met(write_run, printed, scores):
    for agent, score in (("c51", 2), ("dqn", 1)):
        for game in ("pong", "boxing", "tennis"):
            write_run([score], agent, game)
    write_run([21], "iqn")
    write_run([20], "rainbow")
    table, rows = scores("runs"), list(csv.DictReader(io.StringIO(printed("runs", "--format", "csv"))))

    ranks = {"c51": 1, "dqn": 2, "iqn": 3, "rainbow": 4}
    assert {name: agent["rank"] for name, agent in table["agents"].items()} == ranks
    assert {row["agent"]: int(row["value"]) for row in rows if row["kind"] == "rank"} == ranks
    assert table["agents"]["iqn"]["ranking"] == {"place": 1, "of": 2, "basis": "IQM on pong"}

    pairs = {(each["agent"], each["against"]): each for each in table["improvements"]}
    assert list(pairs) == list(combinations(ranks, 2))
    assert (pairs["c51", "iqn"]["probability"], pairs["c51", "iqn"]["too_few_runs"]) == (0, True)
    assert [row["note"] for row in rows if row["kind"] == "probability_of_improvement"] == [
        "too few runs"
    ] * 6
    assert "Probability" not in printed("runs", "--full")


def test_every_warning_is_a_whole_sentence(study, scores):
    warnings = scores(study, "rowland2019", "--against", "dabney2018", "--rule", "last3")["warnings"]
    assert len(warnings) >= 8
    for warning in warnings:
        assert re.search(r"\b(because|so|which|and more|leave out)\b.*\.$", warning), warning


def test_a_new_name_may_hold_maths_and_the_rest_stays_text(printed):
    Path("table.csv").write_text("game,a,b,$c_1$\npong,1,2,3\n")
    names = ("--rename", r"a=QR_1 $\kappa = f(1, 2)$ & co", "--rename", "b=$5 or $10")
    text = printed("table.csv", *names, "--format", "tex-table")
    assert all(each in text for each in (r"QR\_1 $\kappa = f(1, 2)$ \& co", r"\$5 or \$10", r"\$c\_1\$"))


def test_a_papers_table_gives_each_games_spread_on_request(write_run, printed, refusal):
    for seed, score in enumerate((1, 3, 5)):
        write_run([score], seed=seed)
    assert r"Pong & 3.0 \\" in printed("runs", "--format", "tex-table")
    assert r"Pong & 3.0 ± 2.0 \\" in printed("runs", "--format", "tex-table", "--spread")
    assert "tex-table" in refusal("runs", "--spread")


@pytest.mark.parametrize(
    "name", [r"top $5\%$", r"$\tau$0.5", r"$f(a, b)$ for $5", r"$a \& b$", r"$f (x)$ or $5-$10"]
)
def test_maths_reaches_latex_whole(printed, name):
    Path("table.csv").write_text("game,a\npong,1\n")
    expected = re.sub(r"\$(?=5$|5-|10)", r"\\$", name)
    assert rf"Game & {expected} \\" in printed("table.csv", "--rename", f"a={name}", "--format", "tex-table")


@pytest.mark.parametrize("name", ["$a&b$", "$5%$", "$#1$", "$x^{2$"])
def test_maths_that_would_stop_latex_is_refused(refusal, name):
    assert name in refusal("rowland2019", "--rename", f"er_dqn={name}")


@pytest.mark.parametrize(
    ("frames", "against", "has_bold"),
    [(3_000_000, "bellemare2017", False), (1_900_000, "dqn_zoo", False), (2_000_000, "dqn_zoo", True)],
)
def test_a_papers_table_has_a_best_only_at_one_budget(write_composed, printed, frames, against, has_bold):
    write_composed("agent=c51 game=breakout", {1_000_000: 2, frames: 40})
    assert (r"\textbf" in printed("runs", "--against", against, "--format", "tex-table")) == has_bold


def test_scores_by_game_have_a_best_only_at_one_budget(write_run, printed):
    write_run([1])
    text = printed("runs", "dabney2017", "--format", "md")
    assert [line.split()[1] for line in re.findall(r"^\| (?:alien|pong) .*\*\*", text, re.M)] == ["alien"]
