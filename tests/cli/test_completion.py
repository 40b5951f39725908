"""What bash offers, from the script that `distrl completion` prints."""

import shlex
import subprocess
import sys

import pytest

from distrl.cli import COMMANDS, main
from distrl.cli.completion import _parser_of


@pytest.fixture
def offered(tmp_path, capsys):
    assert main(["completion", "bash"]) == 0
    script = capsys.readouterr().out
    (tmp_path / "mine.yaml").touch()

    def press_tab(line):
        command = f'distrl() {{ {shlex.quote(sys.executable)} -m distrl "$@"; }}'
        typed = f"COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)}"
        tab = 'compopt() { :; }; _python_argcomplete distrl; echo "${COMPREPLY[@]}"'
        lines = "\n".join([script, command, typed, tab])
        return subprocess.check_output(["bash", "--norc", "-c", lines], cwd=tmp_path, text=True).split()

    return press_tab


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("distrl tr", "train"),
        ("distrl train agent=qr_", "qr_dqn_0 qr_dqn_1"),
        ("distrl train agent=mi", "mine.yaml"),
        ("distrl train seed=1 game=space_", "space_invaders space_war"),
        ("distrl train optimizer.be", "optimizer.beta1= optimizer.beta2="),
        ("distrl train optimizer.name=", "adam radam rmsprop sgd"),
        ("distrl train agent=c51 agent.num_", "agent.num_atoms="),
        ("distrl benchmark games=pong,atari2", "pong,atari26"),
        ("distrl watch run --ag", "--agent-view"),
        ("distrl lab five", "five_state"),
        ("distrl lab chain goal_rewards=g", "gaussian"),
    ],
)
@pytest.mark.thorough
def test_tab_offers(line, words, offered):
    assert sorted(offered(line)) == words.split()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_hands_over_its_parser_without_running(command):
    assert _parser_of(command, []).prog == f"distrl {command}"
