"""Measuring a job's costs on this machine."""

import time

import pytest

from distrl.configs.compose import compose_config
from distrl.sweeps.costs import timer
from tests.training.graphs import RecordedGraph, pretend_graphs

SMALL = ["device=cpu", "threads=1", "network.hidden=[16]", "network.torso.channels=[4,4,4]", "num_envs=2"]


def test_each_part_is_turned_into_seconds_a_frame(monkeypatch):
    monkeypatch.setattr(timer, "_seconds_each", lambda *_, **__: 1)
    costs = timer.measure(compose_config(["agent=er_dqn", *SMALL, "eval.num_envs=3"]), 0)
    # A step is 4 frames. A block is ten updates, each of which serves 16 frames and solves 32 rows.
    assert costs[:5] == pytest.approx((1 / 4, 1 / 8, 1 / 12, 1 / 160, 1 / 16))


def test_time_in_which_other_programs_have_the_core_does_not_count():
    assert timer._seconds_each(lambda: time.sleep(0.05), 0) < 0.025


def test_graphs_are_captured_before_they_are_timed(monkeypatch):
    captures, when_timed = [], []

    class Counted(RecordedGraph):
        def capture(self):
            captures.append(self)
            super().capture()

    def clock():
        when_timed.append(len(captures))
        return len(when_timed)

    pretend_graphs(monkeypatch, Counted)
    monkeypatch.setattr(timer, "has_graphs", lambda device: True)
    timed = timer._seconds_each
    monkeypatch.setattr(timer, "_seconds_each", lambda *given, **_: timed(*given[:3], clock=clock))
    timer.measure(compose_config(["agent=dqn", *SMALL, "learning.batch_size=2", "eval.num_envs=1"]), 0)
    assert captures and when_timed[::2] == when_timed[1::2]
