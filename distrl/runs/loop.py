"""The loop around the trainer: its evaluations, its logs, its checkpoints and the ways it stops."""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from distrl.configs.stored import stored_config
from distrl.errors import Pruned, ReplayOutgrewMemory, RunFailed, machine_fault, notice, say
from distrl.runs.checkpoint import Checkpoint
from distrl.runs.evaluations import Evaluations, has_cores_to_spare
from distrl.runs.logger import Logger
from distrl.runs.model_file import portable, write_model
from distrl.runs.progress import Progress
from distrl.runs.trackers import OnMetrics, Trackers
from distrl.stored import Manifest, Record, Result, RunFolder, kept
from distrl.stored.record import Status
from distrl.stored.results import format_results
from distrl.system.signals import StopRequest
from distrl.system.tensor_files import readable
from distrl.system.terminal import tracked
from distrl.training.trainer import Trainer

OnEvaluation = Callable[[Result], object]

_RECORD_EVERY_SECONDS = 10


class Loop:
    def __init__(
        self,
        trainer: Trainer,
        folder: RunFolder,
        record: Record,
        on_evaluation: OnEvaluation | None,
        on_metrics: OnMetrics | None = None,
    ) -> None:
        self._trainer = trainer
        self._config = trainer.config
        self._folder = folder
        self._checkpoint = Checkpoint(folder, int(trainer.config.env.threads))
        self._record = record
        self._on_evaluation = on_evaluation
        self._trackers = Trackers(trainer.config, folder, on_metrics)
        self._logger = Logger(folder, self._trackers.send)
        self._evaluations = Evaluations(trainer.learner, lambda status: self._progress.evaluating(status))
        # A callback is given the run as it was scored, and may end it there.
        self._evaluates_beside = on_evaluation is None and has_cores_to_spare(trainer.config)
        self.stop = StopRequest()
        self._recorded_at = time.monotonic()

    def restore(self, differences: list[str]) -> None:
        if not self._checkpoint.exists():
            return
        if self._config.log.progress:
            say("Loading the checkpoint, and replaying the environments' latest actions.")
            self._trainer.games.progress = partial(tracked, description="replaying")
        state = self._checkpoint.load_state()
        with readable(self._folder.checkpoint_dir):
            self._trainer.load_state_dict(state["trainer"])
            self._logger.load_state_dict(state["journal"])
            if state["evaluation"]:
                self._evaluations.begin(**state["evaluation"])
        self._checkpoint.load_frames(self._trainer.replay.frames)
        if self._is_closed_early():
            self._logger.withdraw_evaluation()
        if not self._trainer.games.resumed_exactly:
            differences = [*differences, "the environments replayed differently, so new episodes began"]
        if differences:
            self._record.bit_exact = False
            notice(
                f"everything learnt is restored, but the run is no longer bit-exact: {'; '.join(differences)}"
            )

    def complete(self, until: int | None = None) -> int | None:
        """Trains to the end, or to the evaluation at `until` frames. Returns any signal that came first."""
        with (
            self._trackers,
            self.stop,
            closing(Progress(self._config, self._trainer.frames)) as self._progress,
        ):
            try:
                self._folder.write_config(asdict(self._config))
                self._write_record("running")
                self._logger.rewrite_files()
                kept.drop_later(self._folder, self._trainer.frames)
                if self._checkpoint.exists() and self._checkpoint.last.config != asdict(self._config):
                    self._save()  # Otherwise a kill would take the run back to its old settings.
                self._trackers.start(self._logger.points)
                finished = self._train(until)
                self._save("finished" if finished else "stopped")
            except _CallbackRaised as stop:
                self._write_record("pruned" if isinstance(stop.error, Pruned) else "stopped")
                raise stop.error from stop.error.__cause__
            except Exception as error:
                cause = str(error) if isinstance(error, OSError | RunFailed) else machine_fault(error)
                self._record_failure(cause or f"{type(error).__name__}: {error}")
                if cause is None:
                    raise
                saved = self._checkpoint.last.rounds * self._trainer.frames_per_round
                left = f"The checkpoint at {saved:,} frames is kept" if saved else "Nothing was saved yet"
                raise RunFailed(f"{self._folder.path} stopped: {cause}. {left}") from error
        return None if finished else self.stop.signal

    def _is_closed_early(self) -> bool:
        """Tells if the last result ended a shorter run, at a frame where this run has no evaluation."""
        if not self._logger.results:
            return False
        was = stored_config(self._checkpoint.last.config or self._folder.read_config())
        frames = self._logger.results[-1].frames
        return was.frames == frames < self._config.frames and frames % was.eval.every_frames != 0

    def _train(self, until: int | None) -> bool:
        """Returns True once the last evaluation is done, and False if it stops before that."""
        trainer, config = self._trainer, self._config
        self._keep_if_due()  # A shorter run's last round may have reached a mark beyond its budget.
        # An evaluation that was interrupted is still due.
        while self._evaluate(until):
            if trainer.frames >= config.frames:
                return True
            if self.stop.is_set() or (until and trainer.frames >= until):
                return False
            if (
                self._just_passed(config.checkpoint.every_frames)
                and trainer.rounds > self._checkpoint.last.rounds
            ):
                self._save()
            if self._evaluations.frames:
                self._logger.await_evaluation()
            try:
                timestep = trainer.step(self._evaluations.take_turn)
            except ReplayOutgrewMemory:
                self._save()
                raise
            self._logger.add_training_step(timestep)
            self._keep_if_due()
            self._progress.advance(trainer.frames, timestep)
            if self._just_passed(config.log.every_frames):
                self._log()
            if time.monotonic() - self._recorded_at > _RECORD_EVERY_SECONDS:
                self._write_record("running")
        return False

    def _evaluate(self, until: int | None) -> bool:
        """Begins an evaluation that is due, and ends one that must end. Returns False after a signal."""
        evaluations, trained = self._evaluations, self._trainer.frames
        is_at_end = trained >= self._config.frames
        due = self._config.frames if is_at_end else self._just_passed(self._config.eval.every_frames)
        if due > (evaluations.frames or (self._logger.results[-1].frames if self._logger.results else 0)):
            if not self._finish_evaluation():
                return False
            self._require_finite()
            evaluations.begin(due, portable(self._trainer.learner.policy_state()))
        goes_on = self._evaluates_beside and not is_at_end and not (until and trained >= until)
        return (goes_on and not evaluations.is_over) or self._finish_evaluation()

    def _finish_evaluation(self) -> bool:
        """Plays and logs the rest of any evaluation in progress. Returns False if a signal interrupts it."""
        if not (frames := self._evaluations.frames):
            return True
        if (scores := self._evaluations.finish(self.stop.is_set)) is None:
            return False
        best = kept.best_of(self._logger.results)
        if best is None or (scores.mean or 0) > best.eval_return:
            self._keep(kept.best_file(self._folder, frames), self._evaluations.policy)
        result = self._logger.add_evaluation(frames, scores)
        self._progress.evaluated(result)
        if self._on_evaluation is not None:
            self._save()  # This makes model.pt the network that was scored.
            try:
                self._on_evaluation(result)
            except Exception as error:
                raise _CallbackRaised(error) from None
        return True

    def _keep_if_due(self) -> None:
        period = self._config.checkpoint.keep_every_frames
        if period and 0 < (frames := self._just_passed(period)) <= self._config.frames:
            self._require_finite()
            self._keep(kept.periodic_file(self._folder, frames), self._trainer.learner.policy_state())

    def _keep(self, file: Path, policy: dict[str, Any]) -> None:
        file.parent.mkdir(exist_ok=True)
        write_model(file, policy, self._config)

    @property
    def frames(self) -> int:
        """The frames trained so far, capped at the budget, which the last round may overshoot."""
        return min(self._trainer.frames, self._config.frames)

    def _just_passed(self, period: int) -> int:
        """Returns the multiple of `period` that the last round reached, or 0 if it reached none."""
        beyond = self._trainer.frames % period
        return self._trainer.frames - beyond if beyond < self._trainer.frames_per_round else 0

    def _log(self) -> None:
        self._require_finite()
        values = self._trainer.learner.averages.take() | {
            "train/epsilon": self._trainer.epsilon,
            "speed/frames_per_second": self._progress.frames_per_second,
        }
        self._logger.add_training_point(self._just_passed(self._config.log.every_frames), values)
        self._progress.log()

    def _save(self, status: Status = "running") -> None:
        self._require_finite()
        trainer, drops_replay = (
            self._trainer,
            status == "finished" and not self._config.checkpoint.keep_replay,
        )
        manifest = Manifest(
            trainer.rounds,
            has_replay=self._checkpoint.last.has_replay and not drops_replay,
            config=asdict(self._config),
            record=asdict(self._updated_record(status)),
            results=format_results(self._logger.results),
        )
        state: dict[str, Any] = {"trainer": trainer.state_dict(), "journal": self._logger.state_dict()}
        if self._logger.awaits_evaluation:  # One that training has not passed is simply due again.
            state["evaluation"] = {"frames": self._evaluations.frames, "policy": self._evaluations.policy}
        self._checkpoint.save(state, trainer.replay.frames, manifest)
        self._folder.origin_file.unlink(missing_ok=True)
        write_model(self._folder.model_file, state["trainer"], self._config)
        kept.drop_beaten(self._folder, self._logger.results, self._config.eval.every_frames)
        self._folder.write_record(self._record)

    def _require_finite(self) -> None:
        if not self._trainer.learner.is_finite():
            raise RunFailed(f"the loss or the weights were not finite by frame {self.frames:,}")

    def _write_record(self, status: Status, error: str | None = None) -> None:
        self._folder.write_record(self._updated_record(status, error))

    def _updated_record(self, status: Status, error: str | None = None) -> Record:
        now, results = time.monotonic(), self._logger.results
        seconds = self._record.seconds + now - self._recorded_at
        # A run's last minutes may be all evaluation, so a finished one gives its mean speed.
        speed = self.frames / seconds if status == "finished" else self._progress.lasting_speed
        self._record = replace(
            self._record,
            status=status,
            error=error,
            frames=self.frames,
            total_frames=self._config.frames,
            frames_per_second=round(speed, 1) or None,
            eval_return=results[-1].eval_return if results else None,
            seconds=round(seconds, 1),
        )
        self._recorded_at = now
        return self._record

    def _record_failure(self, cause: str) -> None:
        with suppress(OSError):  # The disk may be too full even for this.
            self._write_record("failed", cause)


class _CallbackRaised(Exception):
    """Carries the user's exception past the handlers for the run's own failures."""

    def __init__(self, error: Exception) -> None:
        self.error = error
