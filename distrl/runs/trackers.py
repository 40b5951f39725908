"""Sending a run's points to Weights & Biases, or to a callback. Neither can stop the run."""

import json
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import msgspec

from distrl.configs.schema import Config
from distrl.errors import first_line, notice
from distrl.runs.logger import EVAL_TAG, Point
from distrl.stored import RunFolder
from distrl.stored.run_folder import WANDB_FILE
from distrl.system.paths import write_atomically

OnMetrics = Callable[[int, dict[str, float]], object]

_PATIENCE_SECONDS = 60


class Trackers:
    def __init__(self, config: Config, folder: RunFolder, on_metrics: OnMetrics | None = None) -> None:
        self._config, self._folder = config, folder
        self._on_metrics = on_metrics
        self._wandb: _WeightsAndBiases | None = None
        self._failed: set[str] = set()

    def start(self, earlier: Sequence[Point]) -> None:
        if self._config.wandb.project:
            with self._surviving("Weights & Biases"):
                self._wandb = _WeightsAndBiases(self._config, self._folder)
        self._send_to_wandb(earlier)

    def send(self, point: Point) -> None:
        self._send_to_wandb([point])
        if self._on_metrics is not None:
            with self._surviving("on_metrics"):
                self._on_metrics(point[0], dict(point[2]))

    def __enter__(self) -> None:
        pass

    def __exit__(self, raised: object, *details: object) -> None:
        if self._wandb is not None:
            with self._surviving("Weights & Biases"):
                self._wandb.run.finish(exit_code=0 if raised is None else 1)

    def _send_to_wandb(self, points: Sequence[Point]) -> None:
        # A point that followed a lost one would hide the gap, which the next start can otherwise fill.
        if self._wandb is not None and "Weights & Biases" not in self._failed:
            with self._surviving("Weights & Biases"):
                self._wandb.send(points)

    @contextmanager
    def _surviving(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if name not in self._failed:
                notice(
                    f"{name} failed ({first_line(error)}). Training goes on, and TensorBoard has every point"
                )
            self._failed.add(name)


@dataclass
class _Sent:
    """Records what W&B has been sent. It is not in the checkpoint, since a kill does not rewind W&B."""

    project: str
    id: str
    count: int = 0
    frames: int = 0
    was_evaluation: bool = False  # At equal frames, an evaluation follows the training point.


class _WeightsAndBiases:
    def __init__(self, config: Config, folder: RunFolder) -> None:
        import wandb

        self._file = folder.path / WANDB_FILE
        self._sent = _Sent(f"{config.wandb.entity or ''}/{config.wandb.project}", uuid.uuid4().hex[:12])
        if self._file.exists():
            stored = msgspec.json.decode(self._file.read_bytes(), type=_Sent)
            self._sent = stored if stored.project == self._sent.project else self._sent
        self._earlier = self._sent.frames, self._sent.was_evaluation  # An earlier start sent up to here.
        self._write()
        self.run: Any = wandb.init(
            project=config.wandb.project,
            entity=config.wandb.entity,
            group=config.wandb.group,
            job_type=config.agent["name"],
            name=f"{config.agent['name']}-{config.game}-seed{config.seed}",
            id=self._sent.id,
            resume="allow",
            reinit="create_new",  # A caller may have a record of their own open.
            dir=folder.path,
            config={key: value for key, value in asdict(config).items() if key != "given"},
            allow_val_change=True,
            settings=wandb.Settings(
                console="off",  # It would come between the progress bar and the terminal.
                silent=not config.log.progress,
                login_timeout=_PATIENCE_SECONDS,
                init_timeout=_PATIENCE_SECONDS,
                finish_timeout=_PATIENCE_SECONDS,
            ),
        )
        self.run.define_metric("*", step_metric="frames")

    def send(self, points: Sequence[Point]) -> None:
        sent = self._sent
        try:
            for frames, _, values in points:
                if (position := (frames, EVAL_TAG in values)) > self._earlier:
                    self.run.log(values | {"frames": frames}, step=sent.count, commit=True)
                    sent.count += 1
                    # Within one round, a training point may come before an earlier evaluation.
                    sent.frames, sent.was_evaluation = max(position, (sent.frames, sent.was_evaluation))
        finally:
            self._write()

    def _write(self) -> None:
        write_atomically(self._file, json.dumps(asdict(self._sent)))


def forget_record(folder: RunFolder) -> None:
    """Forgets the W&B run of an attempt that failed before it saved anything, so that a new one starts."""
    (folder.path / WANDB_FILE).unlink(missing_ok=True)
