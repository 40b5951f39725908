"""However a run is stopped, the same command ends as an unbroken run would."""

import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
import zstandard
from gymnasium.spaces import Box

import distrl
from distrl.cli import main
from distrl.envs import EpisodeStreams
from distrl.errors import DistrlError, RunFailed
from distrl.maths import categorical
from distrl.policy.evaluation import Evaluator, Scores
from distrl.replay import Frames
from distrl.replay.tiles import TiledFrames
from distrl.runs import checkpoint, resume
from distrl.runs.checkpoint import Checkpoint
from distrl.stored import FORMAT_VERSION, Manifest, RunFolder
from distrl.training.trainer import Trainer
from tests.support import (
    ATARI,
    CARTPOLE,
    assert_same_run,
    same_tensors,
    start_command,
    tensorboard_rows,
    wait_until,
    weights_of,
)

QUICK = [*CARTPOLE, "agent=c51"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return distrl.train([*QUICK, f"run_dir={tmp_path_factory.mktemp('unbroken')}"])


@pytest.fixture
def finished(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "run")


def on_call(monkeypatch, owner, name, number, action):
    """Does `action` just before call `number` of a method."""
    original, calls = getattr(owner, name), itertools.count(1)

    def replacement(*arguments, **options):
        if next(calls) == number:
            action()
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, replacement)


def command(run_dir, *overrides):
    return ["train", *QUICK, f"run_dir={run_dir}", *overrides]


def test_a_run_folder_holds_what_is_promised(unbroken):
    folder = RunFolder(unbroken)
    record = folder.read_record()
    assert (record.status, record.frames, record.format_version) == ("finished", 600, FORMAT_VERSION)
    assert record.versions["torch"] == torch.__version__
    assert [row.frames for row in folder.read_results()] == [200, 400, 600]
    assert "auto" not in (unbroken / "config.yaml").read_text()
    losses = [step for step, tag, _ in tensorboard_rows(unbroken) if tag == "train/loss"]
    assert losses == list(range(100, 601, 50))


@pytest.mark.thorough
def test_killed_before_any_one_rename_of_the_whole_run(unbroken, tmp_path, monkeypatch):
    """The folder is copied as it stands before each rename, which is what a kill there would leave."""
    copies, replace = [], Path.replace

    def copy_then_replace(partial, path):
        copies.append(shutil.copytree(tmp_path / "run", tmp_path / f"killed-{len(copies)}"))
        return replace(partial, path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copy_then_replace)
        main(command(tmp_path / "run"))
    assert len(copies) > 25
    for copy in copies:
        assert main(command(copy)) == 0
        assert_same_run(copy, unbroken)
        assert not list(copy.rglob("*.partial"))


@pytest.mark.thorough
def test_atari_with_workers_survives_kills_and_leaves_no_worker(tmp_path):
    run, reference = tmp_path / "run", tmp_path / "unbroken"
    overrides = [*ATARI, "frames=4000", "checkpoint.every_frames=600"]
    distrl.train([*overrides, f"run_dir={reference}"])

    for number, frames, workers in [(signal.SIGKILL, 1400, 2), (signal.SIGTERM, 2200, 1)]:
        with start_command("train", *overrides, f"run_dir={run}", f"imputation.workers={workers}") as process:
            wait_until(lambda: Checkpoint(RunFolder(run)).last.rounds * 8 >= frames)  # noqa: B023
            children = psutil.Process(process.pid).children()
            assert len(children) == workers
            process.send_signal(signal.SIGSTOP)
            with pytest.raises(DistrlError, match="another process"):
                distrl.train([*overrides, f"run_dir={run}"])
            process.send_signal(number)
            process.send_signal(signal.SIGCONT)
            assert process.wait() == (-number if number == signal.SIGKILL else 128 + number)
        wait_until(lambda: not any(map(is_alive, children)))  # noqa: B023

    distrl.train([*overrides, f"run_dir={run}"])
    assert_same_run(run, reference)
    assert RunFolder(run).read_record().bit_exact


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR2])
@pytest.mark.thorough
def test_a_signal_saves_where_the_run_stands(number, unbroken, tmp_path, monkeypatch, capsys):
    on_call(monkeypatch, Trainer, "step", 101, lambda: signal.raise_signal(number))
    assert main(command(tmp_path)) == 128 + number
    assert "Saved at 303 frames" in capsys.readouterr().out
    assert RunFolder(tmp_path).read_record().status == "stopped"
    assert main(command(tmp_path)) == 0
    out = capsys.readouterr().out
    assert out.index("Loading the checkpoint") < out.index("resuming at 303 frames")
    assert_same_run(tmp_path, unbroken)


@pytest.mark.parametrize("frames", [200, 600])
@pytest.mark.thorough
def test_an_interrupted_evaluation_is_done_again(frames, unbroken, tmp_path, monkeypatch):
    def signal_soon():
        on_call(monkeypatch, Scores, "add", 3, lambda: signal.raise_signal(signal.SIGTERM))

    on_call(monkeypatch, Evaluator, "play", frames // 200, signal_soon)
    assert main(command(tmp_path)) == 143
    assert len(distrl.read_results(tmp_path)) == frames // 200 - 1
    assert main(command(tmp_path)) == 0
    assert_same_run(tmp_path, unbroken)


def test_one_ctrl_c_that_arrives_twice_still_saves(tmp_path, monkeypatch, capsys):
    def ctrl_c_and_its_echo():
        with monkeypatch.context() as patch:
            patch.setattr(time, "monotonic", lambda: 1.0)
            signal.raise_signal(signal.SIGINT)
            patch.setattr(time, "monotonic", lambda: 1.05)
            signal.raise_signal(signal.SIGINT)

    on_call(monkeypatch, Trainer, "step", 101, ctrl_c_and_its_echo)
    assert main(command(tmp_path)) == 130
    assert "Saved at 303 frames" in capsys.readouterr().out


@pytest.mark.thorough
def test_a_second_ctrl_c_abandons_the_save_and_keeps_the_last(unbroken, tmp_path, monkeypatch):
    def ctrl_c():
        signal.raise_signal(signal.SIGINT)

    def ctrl_c_now_and_in_the_save():
        ctrl_c()
        time.sleep(0.3)  # As a person would.
        on_call(monkeypatch, checkpoint, "write_atomically", 2, ctrl_c)

    on_call(monkeypatch, Trainer, "step", 101, ctrl_c_now_and_in_the_save)
    assert main(command(tmp_path)) == 130
    assert RunFolder(tmp_path).read_manifest().rounds == 87
    assert main(command(tmp_path)) == 0
    assert_same_run(tmp_path, unbroken)


@pytest.mark.thorough
def test_a_full_disk_stops_the_run_and_keeps_the_last_checkpoint(unbroken, tmp_path, monkeypatch, capsys):
    def full():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    on_call(
        monkeypatch,
        Trainer,
        "step",
        101,
        lambda: on_call(monkeypatch, checkpoint, "write_atomically", 2, full),
    )
    assert main(command(tmp_path)) == 1
    assert "No space left on device. The checkpoint at 261 frames is kept" in capsys.readouterr().err
    assert "No space" in RunFolder(tmp_path).read_record().error
    assert not list(tmp_path.glob("checkpoint/frames-000000087-*"))
    assert main(command(tmp_path)) == 0
    assert_same_run(tmp_path, unbroken)


def test_a_loss_that_is_not_finite_is_never_saved(tmp_path, monkeypatch):
    def poison():
        monkeypatch.setattr(categorical, "cross_entropy", lambda logits, _: logits.sum(-1) * torch.nan)

    on_call(monkeypatch, Trainer, "step", 85, poison)
    with pytest.raises(RunFailed, match=r"not finite.*checkpoint at 132 frames is kept"):
        distrl.train(command(tmp_path)[1:])
    assert all(tensor.isfinite().all() for tensor in weights_of(tmp_path).values())
    assert RunFolder(tmp_path).read_record().status == "failed"


def test_a_run_that_cannot_go_on_is_not_told_to(tmp_path, capsys):
    for _ in range(2):
        assert main(command(tmp_path, "frames=90", "checkpoint.keep_replay=false")) == 0
    printed = capsys.readouterr().out
    assert "Already finished" in printed and "Raise `frames`" not in printed


def test_a_finished_run_says_so_and_goes_on_if_frames_is_raised(finished, tmp_path, capsys):
    assert main(command(finished)) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("Already finished: 600 frames") and "Raise `frames`" in printed
    assert main(command(finished, "frames=800", "imputation.workers=3")) == 0
    main(command(tmp_path / "longer", "frames=800"))
    assert_same_run(finished, tmp_path / "longer")


def test_an_extension_that_is_killed_before_a_checkpoint_keeps_its_settings(
    finished, tmp_path, monkeypatch, capsys
):
    class Killed(BaseException):
        pass

    def kill():
        raise Killed

    longer = ["frames=1000", "checkpoint.every_frames=10000"]
    on_call(monkeypatch, Trainer, "step", 100, kill)
    with pytest.raises(Killed):
        distrl.train(command(finished, *longer)[1:])
    assert main(["train", f"run_dir={finished}"]) == 0
    assert "was edited" not in capsys.readouterr().err
    assert_same_run(finished, distrl.train(command(tmp_path / "longer", *longer)[1:]))


@pytest.mark.parametrize(("budget", "is_changed"), [("eval.episodes=3", False), ("eval.frames=10", True)])
def test_more_evaluating_environments_change_only_a_budget_of_frames(budget, is_changed, tmp_path):
    run = [one for one in QUICK if "eval.episodes" not in one] + [budget, f"run_dir={tmp_path}"]
    distrl.train([*run, "frames=200"])
    distrl.train([*run, "frames=400", "eval.num_envs=2"])
    assert RunFolder(tmp_path).read_record().evaluation_changed == is_changed


def test_a_users_own_files_in_the_runs_subfolders_are_left_alone(finished):
    metrics = distrl.read_metrics(finished)
    theirs = ["tensorboard/events.out.tfevents.1999999999.host.7.0", "kept/best-000000001.paper.pt"]
    theirs += ["kept/mine-000009999.pt", "checkpoint/notes.tar.zst"]
    for name in theirs:
        (finished / name).touch()
    assert distrl.read_metrics(finished) == metrics
    assert main(command(finished, "frames=800")) == 0
    assert [name for name in theirs if not (finished / name).exists()] == []


def test_a_dropped_replay_cannot_be_extended(tmp_path, capsys):
    main(command(tmp_path, "frames=150", "checkpoint.keep_replay=false"))
    assert not list(tmp_path.glob("checkpoint/frames-*"))
    assert main(command(tmp_path)) == 2
    assert "checkpoint.keep_replay" in capsys.readouterr().err
    assert RunFolder(tmp_path).read_record().status == "finished"


@pytest.mark.parametrize(
    "change", ["optimizer.lr=0.5", "seed=1", "agent.num_atoms=5", "learning.block_updates=5", "threads=2"]
)
def test_a_changed_setting_is_refused_by_name(change, finished, unbroken, capsys):
    assert main(command(finished, "frames=800", change)) == 2
    assert f"this command has {change}" in capsys.readouterr().err
    assert (finished / "config.yaml").read_text() == (unbroken / "config.yaml").read_text()


def test_on_other_hardware_the_run_goes_on_with_a_notice(finished, monkeypatch, capsys):
    monkeypatch.setattr(resume, "describe_hardware", lambda: {"cpu": "another"})
    assert main(command(finished, "frames=630", "precision=bf16")) == 0
    assert "no longer bit-exact: the hardware" in capsys.readouterr().err
    assert not RunFolder(finished).read_record().bit_exact


def test_emulators_that_replay_differently_start_new_games(finished, monkeypatch, capsys):
    monkeypatch.setattr(EpisodeStreams, "_checksum", lambda self: 0)
    assert main(command(finished, "frames=630")) == 0
    assert "new episodes" in capsys.readouterr().err


@pytest.mark.parametrize("pattern", ["frames-*", "state-*", "manifest.json"])
def test_a_damaged_checkpoint_is_named_and_left_alone(pattern, finished, unbroken, capsys):
    file = sorted(finished.glob(f"checkpoint/{pattern}"))[-1]
    file.write_bytes(file.read_bytes()[:-5])
    assert main(command(finished, "frames=800")) == 2
    assert f"{file} is damaged" in capsys.readouterr().err
    assert_same_run(finished, unbroken)


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"), "out of memory"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "out of memory"),
        (MemoryError(), "out of memory"),
        (torch.AcceleratorError("CUDA error: uncorrectable ECC error encountered"), "the GPU failed"),
        (RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"), "the GPU failed"),
    ],
)
@pytest.mark.parametrize(
    "where", [(Trainer, "load_state_dict"), (zstandard, "decompress"), (Frames, "write"), (Trainer, "step")]
)
@pytest.mark.thorough
def test_the_machines_fault_is_not_blamed_on_the_checkpoint(
    error, words, where, finished, monkeypatch, capsys
):
    def fail():
        raise error

    on_call(monkeypatch, *where, 1, fail)
    assert main(command(finished, "frames=630")) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line and "damaged" not in line
    assert main(command(finished, "frames=630")) == 0


def test_nor_is_the_compressors_lack_of_memory(finished, monkeypatch, capsys):
    def fail():
        raise zstandard.ZstdError("decompression error: Allocation error : not enough memory")

    on_call(monkeypatch, zstandard, "decompress", 2, fail)
    assert main(command(finished, "frames=630")) == 1
    assert "out of memory" in capsys.readouterr().err


def test_a_newer_format_is_refused(finished, capsys):
    (finished / "run.json").write_text(json.dumps({"format_version": 99}))
    assert main(command(finished)) == 2
    assert "upgrade distrl" in capsys.readouterr().err


@pytest.mark.thorough
def test_two_fresh_processes_agree_and_another_seed_does_not(unbroken, tmp_path):
    with start_command(*command(tmp_path / "same")) as process:
        assert "Finished" in process.communicate()[0]
    assert_same_run(tmp_path / "same", unbroken)
    main(command(tmp_path / "other", "seed=1"))
    assert not same_tensors(weights_of(tmp_path / "other"), weights_of(unbroken))


def test_saves_write_only_new_frames_and_never_copy_the_ring(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_SEGMENT_BYTES", 200_000)
    played = torch.randint(256, (600, 2, 84, 84), dtype=torch.uint8).numpy()
    space = Box(0, 255, (84, 84), np.uint8)
    ring, loaded = (TiledFrames(space, 500, 2, torch.device("cpu"), new_share=1) for _ in range(2))
    saver = Checkpoint(RunFolder(tmp_path))
    ring.write(0, played[:450])
    saver.save({}, ring, Manifest(450))
    before = {file: file.stat().st_ino for file in tmp_path.glob("checkpoint/frames-*")}
    ring.write(450, played[450:])

    with torch.profiler.profile(profile_memory=True) as profile:
        tracemalloc.start()  # It sees Python's and NumPy's memory, and the profiler sees PyTorch's.
        saver.save({}, ring, Manifest(600))
        Checkpoint(RunFolder(tmp_path)).load_frames(loaded)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()

    assert np.array_equal(loaded.played(100, 600), played[100:])
    assert peak < played[100:].nbytes / 5
    assert max(event.cpu_memory_usage for event in profile.events()) < played[100:].nbytes / 5
    kept = [file for file in before if file.exists()]
    assert 0 < len(kept) < len(before)
    assert all(file.stat().st_ino == before[file] for file in kept)


def test_a_run_that_failed_before_saving_anything_gives_way_to_a_corrected_command(unbroken, tmp_path):
    assert main(command(tmp_path, "optimizer.lr=1e38", "optimizer.name=sgd")) == 1
    assert main(command(tmp_path)) == 0
    assert_same_run(tmp_path, unbroken)


def test_score_tables_say_when_a_run_is_not_the_usual_one(finished, capsys):
    main(command(finished, "frames=630", "eval.episodes=1"))
    capsys.readouterr()
    main(["scores", str(finished), "--format", "json"])
    table = json.loads(capsys.readouterr().out)
    assert "evaluation settings changed" in " ".join(table["warnings"])
    assert any("shipped at the time, c51" in note and "num_envs=3" in note for note in table["notes"])
    changed = RunFolder(finished).read_record().changed_settings
    assert changed["learning.batch_size"] == 4 and "optimizer.lr" not in changed


@pytest.mark.thorough
def test_a_run_that_is_stopped_in_its_trial_first_waits_for_its_gpu(tmp_path):
    code = f"""
import signal, distrl
from distrl.runs import start
start._wait_for_gpu = lambda: print("waited", flush=True)
start.try_out = lambda *_, **__: signal.raise_signal(signal.SIGTERM)
distrl.train({[*CARTPOLE, f"run_dir={tmp_path}"]})
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("waited\n", -signal.SIGTERM)
