"""The README and the manual, as their readers use them."""

import inspect
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from distrl.agents import QRDQN
from distrl.cli import main

CHECKOUT = Path(__file__).parents[1]
PAGES = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")]
SMALL = "device=cpu seeds=1 eval.episodes=1 learning.batch_size=4 network.hidden=[8] replay.capacity=500"
SMALLER = {
    "examples/mmd_ablation.yaml": "games=CartPole-v1 frames=3000 eval.every_frames=1000 halving.frames=2000 "
    "learning.start_frames=120 log.every_frames=150 eval.episodes=8",
    "atari100k": "games=boxing frames=240 learning.start_frames=200 env.max_game_frames=200",
}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_code_that_the_pages_show_is_the_real_code():
    assert inspect.getsource(QRDQN) in (CHECKOUT / "README.md").read_text()
    assert (CHECKOUT / "examples/mmd_ablation.yaml").read_text() in (
        CHECKOUT / "docs/tutorial.md"
    ).read_text()


@pytest.mark.thorough
def test_the_tutorial_at_a_small_size(own, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(own)
    for line in re.findall(r"^distrl (.*)", (CHECKOUT / "docs/tutorial.md").read_text(), re.MULTILINE):
        command, _, output = line.partition("  #")[0].partition(" > ")
        arguments = shlex.split(command)
        if arguments[0] == "benchmark":
            arguments += f"{SMALL} {next(SMALLER[name] for name in SMALLER if name in line)}".split()
        capsys.readouterr()
        assert main(arguments) == 0, line
        for results in Path("runs/mmd_atari").rglob("results.csv"):  # Only equal frames are compared.
            results.write_text(results.read_text().replace("\n240,", "\n400000,"))
        if output:
            Path(output.strip()).write_text(capsys.readouterr().out)

    runs = pd.read_csv("runs/mmd_ablation/scores.csv").query("kind == 'run'")
    finalists, leaders = runs.query("pruned == 0"), runs[runs.score == runs.score.max()]
    assert 2 <= len(finalists) < len(runs)  # Those that tie at the cut go on too.
    verdict = "The winner is" if leaders.pruned.tolist() == [0] else "Halving kept"
    assert verdict in Path("ablation.tex").read_text()
    assert pd.read_csv("ablation/metric_train_loss.csv").agent.nunique() == 6
    assert "Agarwal" in Path("atari.tex").read_text()
    assert pd.read_csv("atari/aggregates.csv").agent.nunique() == 2
    if shutil.which("pdflatex"):
        paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{ablation}\input{atari}"
        Path("paper.tex").write_text(paper + r"\end{document}")
        subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, capture_output=True)
