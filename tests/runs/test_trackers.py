"""Weights & Biases is the real one, offline. Its records are read from the files that it would upload."""

import json
import shutil
import struct
import sys
from contextlib import suppress

import psutil
import pytest

import distrl
from distrl.cli import main
from distrl.errors import DistrlError
from distrl.runs.loop import Loop
from distrl.stored import RunFolder
from tests.support import CARTPOLE, assert_same_run, tensorboard_rows

wandb = pytest.importorskip("wandb")

RUN = [*CARTPOLE, "agent=dqn", "log.progress=false"]
TRACKED = [*RUN, "wandb.project=trial"]
BLOCK_BYTES, HEADER_BYTES = 32_768, 7


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def private_wandb(tmp_path_factory, monkeypatch):
    for name in ("WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path_factory.getbasetemp() / name))
    yield
    with suppress(ConnectionError):  # One test kills its process.
        wandb.teardown()


@pytest.fixture(scope="module")
def plain_run(tmp_path_factory):
    return distrl.train([*RUN, f"run_dir={tmp_path_factory.mktemp('plain')}"])


def records(run_dir):
    """A .wandb file is a LevelDB log: blocks of pieces, of which kinds 1 and 4 end a record."""
    from wandb.proto.wandb_internal_pb2 import Record

    for file in sorted(run_dir.glob("wandb/offline-*/*.wandb"), key=lambda file: file.stat().st_mtime_ns):
        data, at, pieces = file.read_bytes(), HEADER_BYTES, b""
        while at + HEADER_BYTES <= len(data):
            _, length, kind = struct.unpack_from("<IHB", data, at)
            pieces += data[at + HEADER_BYTES :][:length]
            at += HEADER_BYTES + length
            if (left := -at % BLOCK_BYTES) < HEADER_BYTES:
                at += left
            if kind in (1, 4):
                yield Record.FromString(pieces)
                pieces = b""


def sent_rows(run_dir):
    rows = [
        {item.key or item.nested_key[0]: json.loads(item.value_json) for item in record.history.item}
        for record in records(run_dir)
        if record.HasField("history")
    ]
    assert [row["_step"] for row in rows] == list(range(len(rows)))
    return [(row["frames"], tag, value) for row in rows for tag, value in row.items()]


def assert_same_points(found, run_dir):
    found = sorted(row for row in found if not row[1].startswith(("_", "speed/", "frames")))
    expected = sorted(tensorboard_rows(run_dir))
    assert len(expected) > 20 and [row[:2] for row in found] == [row[:2] for row in expected]
    assert [row[2] for row in found] == pytest.approx([row[2] for row in expected])


def starts(run_dir):
    return [record.run for record in records(run_dir) if record.HasField("run")]


@pytest.mark.thorough
def test_a_killed_run_continues_its_record_with_every_point_once(plain_run, tmp_path, monkeypatch):
    log = Loop._log

    def dies_long_after_a_save(loop):
        log(loop)
        if loop.frames >= 250:  # The last save was at 130, and an evaluation at 200 has been sent.
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Loop, "_log", dies_long_after_a_save)
        distrl.train([*TRACKED, f"run_dir={tmp_path}"])
    assert max(sent_rows(tmp_path))[0] == 250
    distrl.train([*TRACKED, f"run_dir={tmp_path}"])
    assert_same_points(sent_rows(tmp_path), plain_run)
    assert len(list(tmp_path.glob("wandb/offline-*"))) == 2
    assert len({(start.project, start.run_id) for start in starts(tmp_path)}) == 1
    assert_same_run(tmp_path, plain_run)
    assert (
        RunFolder(tmp_path).read_record().changed_settings
        == RunFolder(plain_run).read_record().changed_settings
    )


@pytest.mark.thorough
def test_turning_it_on_later_or_choosing_another_project_sends_the_earlier_points(plain_run, tmp_path):
    distrl.train([*RUN, f"run_dir={tmp_path}", "frames=200"])
    assert not list(tmp_path.glob("wandb*"))
    distrl.train([*TRACKED, f"run_dir={tmp_path}", "frames=400"])
    assert_same_points(sent_rows(tmp_path), tmp_path)
    first_id = starts(tmp_path)[0].run_id
    shutil.rmtree(tmp_path / "wandb")
    distrl.train([*RUN, f"run_dir={tmp_path}", "wandb.project=other"])
    assert_same_points(sent_rows(tmp_path), plain_run)
    assert starts(tmp_path)[0].run_id != first_id


@pytest.mark.thorough
def test_an_evaluation_that_follows_a_later_training_point_is_sent(tmp_path):
    schedules = ["frames=89", "log.every_frames=90", "eval.episodes=1"]  # The last round ends at 90.
    run = distrl.train([*TRACKED, *schedules, f"run_dir={tmp_path}"])
    assert (89, "eval/return", distrl.read_results(run)[-1].eval_return) in sent_rows(run)


def test_a_sweep_is_a_group_and_tracking_makes_no_variant(tmp_path):
    sweep = ["train", "-m", *(one for one in RUN if "widths" not in one), f"sweep_dir={tmp_path}/lr-search"]
    assert main([*sweep, "frames=100", "seed=0", "checkpoint.keep_replay=true"]) == 0
    assert main([*sweep, "frames=200", "seed=0,1", "wandb.project=trial"]) == 0
    runs = sorted(file.parent for file in tmp_path.rglob("results.csv"))
    assert [run.name for run in runs] == ["seed0", "seed1"]
    assert [starts(run)[0].run_group for run in runs] == ["lr-search"] * 2
    assert starts(runs[0])[0].run_id != starts(runs[1])[0].run_id


@pytest.mark.parametrize("part", ["init", "log", "finish", "its process"])
@pytest.mark.thorough
def test_a_failure_of_wandb_is_said_once_and_stops_nothing(part, plain_run, tmp_path, monkeypatch, capsys):
    def fails(*arguments, **options):
        raise OSError("planted")

    def kill_its_process(frames, values):
        for child in psutil.Process().children() if frames == 100 else ():
            if child.name() == "wandb-core":
                child.kill()

    with monkeypatch.context() as patch:
        if part != "its process":
            patch.setattr(wandb if part == "init" else wandb.Run, part, fails)
        on_metrics = kill_its_process if part == "its process" else None
        distrl.train([*TRACKED, f"run_dir={tmp_path}"], on_metrics=on_metrics)
    assert capsys.readouterr().err.count("notice: Weights & Biases failed") == 1
    assert_same_run(tmp_path, plain_run)


def test_without_the_extra_a_new_run_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(DistrlError, match=r"pip install 'distrl\[wandb\]'"):
        patch.setitem(sys.modules, "wandb", None)
        distrl.train([*TRACKED, f"run_dir={tmp_path}/run"])
    assert not (tmp_path / "run").exists()


def test_the_callback_hears_every_point_and_can_neither_stop_nor_change_the_run(plain_run, tmp_path, capsys):
    heard = []

    def on_metrics(frames, values):
        heard.extend((frames, *pair) for pair in values.items())
        values.clear()
        raise ConnectionError("planted")

    for frames in (400, 600):
        distrl.train([*RUN, f"run_dir={tmp_path}", f"frames={frames}"], on_metrics=on_metrics)
        assert capsys.readouterr().err.count("on_metrics failed (ConnectionError: planted)") == 1
    assert_same_points(heard, plain_run)
    assert_same_run(tmp_path, plain_run)
