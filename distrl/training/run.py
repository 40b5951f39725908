"""A run from start to finish: its folder, its evaluations, its saves and the ways it stops."""

import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch

from distrl.configs.compose import changed_settings
from distrl.configs.schema import Config
from distrl.envs import make_emulators
from distrl.errors import DistrlError, RunFailed
from distrl.runs import Record, Result, RunFolder
from distrl.runs.files import write_atomically
from distrl.runs.record import Status
from distrl.seeding import derive_seed
from distrl.training import contract, hardware
from distrl.training.build import build_agent, build_network, foreign_classes
from distrl.training.checkpoint import Checkpoint, readable, serialise
from distrl.training.evaluation import Evaluator
from distrl.training.journal import Journal
from distrl.training.progress import Progress
from distrl.training.resume import (
    changes_evaluation,
    check_same_learning,
    has_anything_to_resume,
    resumed_config,
)
from distrl.training.signals import StopRequest
from distrl.training.trainer import Trainer

OnEvaluation = Callable[[Result], object]

_RECORD_EVERY_SECONDS = 10


class Ending(NamedTuple):
    folder: RunFolder
    frames: int
    signal: int | None = None  # The signal that stopped the run, which is otherwise finished.
    was_finished: bool = False  # There was nothing to do.


def check_buildable(config: Config) -> None:
    """Raises whatever would keep a new run from starting here. Leaves nothing on disk."""
    config = hardware.resolve_auto(config)
    emulators = make_emulators(config, 1)
    if foreign_classes(config):
        contract.check(config, capturable=config.device != "cpu")
    else:
        build_network(config, build_agent(config), emulators)
    hardware.check_replay_fits(config, emulators.frame_space)


def train(config: Config, on_evaluation: OnEvaluation | None = None) -> Ending:
    """Starts the run in `config.run_dir`, or resumes it."""
    folder = RunFolder(Path(str(config.run_dir)).expanduser())
    if not has_anything_to_resume(folder):
        check_buildable(config)
        folder.create()
    with folder.locked():
        record = Record(changed_settings=changed_settings(config))
        differences: list[str] = []
        if has_anything_to_resume(folder):
            record = folder.read_record()
            check_same_learning(config, folder)
            if record.status == "finished" and record.frames >= config.frames:
                return Ending(folder, record.frames, was_finished=True)
            record.evaluation_changed |= changes_evaluation(config, folder)
            config, differences = resumed_config(config, folder, record)
        config = hardware.resolve_auto(config)
        checkpoint = Checkpoint(folder.checkpoint_dir, int(config.env.threads))
        _check_can_go_on(config, folder, checkpoint)
        emulators = make_emulators(config, config.num_envs)
        hardware.check_replay_fits(config, emulators.frame_space)
        with hardware.applied(config), closing(Trainer(config, emulators)) as trainer:
            run = _Run(trainer, folder, checkpoint, record, on_evaluation)
            run.restore(differences)
            return run.complete()


def _check_can_go_on(config: Config, folder: RunFolder, checkpoint: Checkpoint) -> None:
    frames_per_round = config.frames_per_round
    saved_frames = checkpoint.manifest.rounds * frames_per_round
    if saved_frames >= config.frames + frames_per_round:
        raise DistrlError(
            f"frames={config.frames} is less than the {saved_frames:,} that {folder.path} has done"
        )
    if not checkpoint.manifest.has_replay and saved_frames < config.frames:
        raise DistrlError(
            f"{folder.path} cannot go on to frames={config.frames}: its replay was dropped when it finished. "
            "Start afresh in another folder, with checkpoint.keep_replay=true if it may be extended again"
        )
    if not checkpoint.exists() and folder.model_file.exists():
        raise DistrlError(f"{folder.path} cannot go on: it has a trained model, but its checkpoint is gone")


class _Run:
    def __init__(
        self,
        trainer: Trainer,
        folder: RunFolder,
        checkpoint: Checkpoint,
        record: Record,
        on_evaluation: OnEvaluation | None,
    ) -> None:
        self._trainer = trainer
        self._config = trainer.config
        self._folder = folder
        self._checkpoint = checkpoint
        self._record = replace(
            record, versions=hardware.package_versions(), hardware=hardware.describe_hardware()
        )
        self._on_evaluation = on_evaluation
        self._journal = Journal(folder)
        self._stop = StopRequest()
        self._recorded_at = time.monotonic()

    def restore(self, differences: list[str]) -> None:
        if not self._checkpoint.exists():
            return
        state = self._checkpoint.load_state()
        with readable(self._folder.checkpoint_dir):
            self._trainer.load_state_dict(state["trainer"])
            self._journal.load_state_dict(state["journal"])
        self._checkpoint.load_frames(self._trainer.replay.frames)
        if not self._trainer.games.resumed_exactly:
            differences = [*differences, "the emulators replayed to other frames, so new games were started"]
        if differences:
            self._record.bit_exact = False
            print(
                "notice: everything learnt is restored, but the run is no longer bit-exact:",
                "; ".join(differences),
                file=sys.stderr,
            )

    def complete(self) -> Ending:
        with self._stop, closing(Progress(self._config, self._trainer.frames)) as self._progress:
            try:
                self._folder.write_config(asdict(self._config))
                self._journal.rewrite_files()
                self._write_record("running")
                finished = self._train()
                self._save(keep_replay=self._config.checkpoint.keep_replay or not finished)
                self._write_record("finished" if finished else "stopped")
            except _CallbackRaised as stop:
                self._save()
                self._write_record("stopped")
                raise stop.error from stop.error.__cause__
            except (OSError, RunFailed, torch.OutOfMemoryError) as error:
                self._record_failure(str(error))
                saved = self._checkpoint.manifest.rounds * self._trainer.frames_per_round
                kept = f"The checkpoint at {saved:,} frames is kept" if saved else "Nothing was saved yet"
                raise RunFailed(f"{self._folder.path} stopped: {error}. {kept}") from error
            except Exception as error:
                self._record_failure(f"{type(error).__name__}: {error}")
                raise
        return Ending(self._folder, self._frames, None if finished else self._stop.signal)

    def _train(self) -> bool:
        """True once the last evaluation is done, and False if a signal comes first."""
        trainer, config = self._trainer, self._config
        # An evaluation that was interrupted is still due.
        while self._evaluate_if_due():
            if trainer.frames >= config.frames:
                return True
            if self._stop.is_set():
                return False
            if (
                self._just_passed(config.checkpoint.every_frames)
                and trainer.rounds > self._checkpoint.manifest.rounds
            ):
                self._save()
            timestep = trainer.step()
            self._journal.add_training_step(timestep)
            self._progress.advance(trainer.frames, timestep)
            if self._just_passed(config.log.every_frames):
                self._log()
            if time.monotonic() - self._recorded_at > _RECORD_EVERY_SECONDS:
                self._write_record("running")
        return False

    def _evaluate_if_due(self) -> bool:
        """False if a signal interrupted it."""
        if self._trainer.frames >= self._config.frames:
            frames = self._config.frames
        else:
            frames = self._just_passed(self._config.eval.every_frames)
        if frames <= (self._journal.results[-1].frames if self._journal.results else 0):
            return True
        self._require_finite()
        self._progress.evaluating()
        scores = self._evaluator.evaluate(
            derive_seed(self._config.seed, "evaluation", frames), self._stop.is_set
        )
        if scores is None:
            return False
        result = self._journal.add_evaluation(frames, scores)
        self._progress.evaluated(result)
        if self._on_evaluation is not None:
            try:
                self._on_evaluation(result)
            except Exception as error:
                raise _CallbackRaised(error) from None
        return True

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self._config, self._trainer.action_values)

    @property
    def _frames(self) -> int:
        """The last round may overshoot `frames` by less than a step of each emulator."""
        return min(self._trainer.frames, self._config.frames)

    def _just_passed(self, period: int) -> int:
        """The multiple of `period` that the last round reached, or 0."""
        beyond = self._trainer.frames % period
        return self._trainer.frames - beyond if beyond < self._trainer.frames_per_round else 0

    def _log(self) -> None:
        self._require_finite()
        values = self._trainer.learner.take_metrics() | {
            "train/epsilon": self._trainer.epsilon,
            "speed/frames_per_second": self._progress.frames_per_second,
        }
        self._journal.add_training_point(self._just_passed(self._config.log.every_frames), values)
        self._progress.log()

    def _save(self, keep_replay: bool = True) -> None:
        self._require_finite()
        trainer = self._trainer
        state = {"trainer": trainer.state_dict(), "journal": self._journal.state_dict()}
        self._checkpoint.save(
            state, trainer.replay.frames, trainer.rounds, keep_replay and self._checkpoint.manifest.has_replay
        )
        write_atomically(self._folder.model_file, serialise(trainer.weights.model()))

    def _require_finite(self) -> None:
        if not self._trainer.learner.is_finite():
            raise RunFailed(f"the loss or the weights were not finite by frame {self._frames:,}")

    def _write_record(self, status: Status, error: str | None = None) -> None:
        now, results = time.monotonic(), self._journal.results
        self._record = replace(
            self._record,
            status=status,
            error=error,
            frames=self._frames,
            total_frames=self._config.frames,
            frames_per_second=round(self._progress.frames_per_second, 1) or None,
            eval_return=results[-1].eval_return if results else None,
            seconds=round(self._record.seconds + now - self._recorded_at, 1),
        )
        self._recorded_at = now
        self._folder.write_record(self._record)

    def _record_failure(self, cause: str) -> None:
        with suppress(OSError):  # The disk may be too full even for this.
            self._write_record("failed", cause)


class _CallbackRaised(Exception):
    """Carries the user's exception past the handlers for the run's own failures."""

    def __init__(self, error: Exception) -> None:
        self.error = error
