import io
import os
import pty
import sys
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest

import distrl
from distrl.cli import main
from distrl.configs.compose import compose_config
from distrl.runs import loop
from distrl.runs import progress as progress_module
from distrl.runs.progress import Progress
from distrl.stored import RunFolder
from distrl.system.terminal import tracked
from tests.support import CARTPOLE

NO_GAME_ENDED = SimpleNamespace(score=np.zeros(1), last=np.zeros(1, bool))


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def play(monkeypatch):
    """Advances a second at a time, at the given frames a second."""
    clock = SimpleNamespace(now=0, frames=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress_module, "time", clock)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")

    def play(progress, seconds, speed):
        for _ in range(seconds):
            clock.now += 1
            clock.frames += speed
            progress.advance(clock.frames, NO_GAME_ENDED)

    return play


def started(*overrides):
    config = compose_config(["agent=dqn", "frames=1e6", "learning.start_frames=200000", *overrides])
    return closing(Progress(config, 0))


def test_time_left_ignores_the_fast_frames_before_learning(play, capsys):
    with started() as progress:
        play(progress, 10, 20_000)
        progress.log()
        assert progress.lasting_speed == 0
        play(progress, 10, 1000)
        progress.log()
        assert progress.lasting_speed == 1000
    assert capsys.readouterr().out.splitlines()[-2:] == [
        "200,000 of 1,000,000 frames, 20,000 frames/s, recent return -, not learning yet",
        "210,000 of 1,000,000 frames, 1,000 frames/s, recent return -, 0:13:10 left",
    ]


def test_a_run_that_ends_before_learning_has_a_time_left(play):
    with started("frames=100000") as progress:
        play(progress, 2, 20_000)
        assert progress.lasting_speed == 20_000


def test_a_terminal_gets_the_bar_and_a_file_still_gets_the_lines(play, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with started() as progress:
        play(progress, 30, 10_000)
        progress.log()
        progress.say("[bold] stays as it is")
    assert "30%" in terminal.getvalue()
    assert "0:01:10 left" in terminal.getvalue()
    assert capsys.readouterr().out.splitlines()[5:] == ["[bold] stays as it is"]


def test_a_long_evaluation_writes_a_line_a_minute(play, capsys):
    with started() as progress:
        play(progress, 100, 1000)
        for second in range(1, 131):
            progress_module.time.now += 1
            progress.evaluating(f"second {second}")
    lines = capsys.readouterr().out.splitlines()[5:]
    assert lines == ["100,000 frames, second 60", "100,000 frames, second 120"]


def test_a_terminal_sees_how_far_any_evaluation_is(tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    train = ["train", *CARTPOLE, "agent=dqn", "eval.episodes=3", f"run_dir={tmp_path}"]
    for command in (train, ["evaluate", str(tmp_path)], ["evaluate", str(tmp_path), "--calibration"]):
        monkeypatch.setattr(sys, "stderr", terminal := Terminal())
        assert main(command) == 0
        assert " of 3 episodes" in terminal.getvalue()


def test_a_finished_run_records_its_mean_speed(tmp_path, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    for module in (loop, progress_module):
        monkeypatch.setattr(module, "time", clock)

    def take_long(result):
        clock.now += result.frames

    distrl.train([*CARTPOLE, "agent=dqn", f"run_dir={tmp_path}"], on_evaluation=take_long)
    record = RunFolder(tmp_path).read_record()
    assert (record.frames, record.seconds, record.frames_per_second) == (600, 1200, 0.5)


def test_a_terminal_that_closes_stops_nothing(play, monkeypatch):
    reader, writer = pty.openpty()
    with (
        io.TextIOWrapper(io.FileIO(writer, "w"), write_through=True) as terminal,
        monkeypatch.context() as patch,
    ):
        patch.setattr(sys, "stderr", terminal)
        patch.setattr(sys, "stdout", terminal)
        with started() as progress:
            assert sys.stdout is not terminal
            os.close(reader)
            play(progress, 3, 10_000)
            progress.say("to nobody")
        assert sys.stdout is sys.stderr is terminal


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_items_are_tracked_only_on_a_terminal(stream, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", written := stream())
    assert list(tracked(iter("abc"), "letters", 3)) == ["a", "b", "c"]
    assert ("letters" in written.getvalue()) if stream is Terminal else not written.getvalue()
