"""A run's results and TensorBoard points.

The checkpoint holds them all, and both files are written afresh from it when a run resumes. So whatever a
killed run logged after its last checkpoint is gone before it is logged again.
"""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from io import BytesIO
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from distrl.envs import Timestep
from distrl.policy.evaluation import Scores
from distrl.stored import Result, RunFolder
from distrl.stored.run_folder import EVENTS_PREFIX

EVAL_TAG = "eval/return"

Point = tuple[int, float, dict[str, float]]  # Frames, wall time, and values by tag.


class Logger:
    def __init__(self, folder: RunFolder, on_point: Callable[[Point], None] = lambda point: None) -> None:
        self.results: list[Result] = []
        self._folder = folder
        self._on_point = on_point
        self.points: list[Point] = []
        self._since_result = Scores()
        self._since_point = Scores()
        self._before_result = Scores()  # The training episodes that the last result counts.
        self._held: list[Point] | None = None  # These points wait for the result of an evaluation.
        # A new name makes a TensorBoard that is already open read the file from its start.
        self._events_file = folder.tensorboard_dir / f"{EVENTS_PREFIX}{time.time_ns()}"

    def rewrite_files(self) -> None:
        self._folder.write_results(self.results)
        self.rewrite_events()

    def rewrite_events(self) -> None:
        self._folder.tensorboard_dir.mkdir(exist_ok=True)
        for file in self._folder.events_files():
            file.unlink()
        self._append([Event(wall_time=time.time(), file_version="brain.Event:2"), *map(_event, self.points)])

    def add_training_step(self, timestep: Timestep) -> None:
        self._since_result.add(timestep)
        self._since_point.add(timestep)

    def add_training_point(self, frames: int, values: dict[str, float]) -> None:
        train_return, self._since_point = self._since_point.mean, Scores()
        values = values if train_return is None else values | {"train/return": train_return}
        self._add_point((frames, time.time(), values))

    @property
    def awaits_evaluation(self) -> bool:
        return self._held is not None

    def await_evaluation(self) -> None:
        """Whatever is logged from now on follows the next result, as if training had stopped for it."""
        if self._held is None:
            self._before_result, self._since_result, self._held = self._since_result, Scores(), []

    def add_evaluation(self, frames: int, scores: Scores) -> Result:
        assert scores.mean is not None
        self.await_evaluation()
        training, held, self._held = self._before_result, self._held or [], None
        rolled_over = scores.rolled_over or training.rolled_over
        result = Result(
            frames, scores.mean, len(scores.returns), training.mean, len(training.returns), rolled_over
        )
        self.results.append(result)
        self._folder.write_results(self.results)
        for point in [(frames, time.time(), {EVAL_TAG: result.eval_return}), *held]:
            self._add_point(point)
        return result

    def withdraw_evaluation(self) -> None:
        """Takes back the last result, so that the next one counts its training episodes too."""
        last = self.results.pop()
        self.points = [point for point in self.points if point[0] != last.frames or EVAL_TAG not in point[2]]
        before, since, self._before_result = self._before_result, self._since_result, Scores()
        self._since_result = Scores(before.returns + since.returns, before.rolled_over or since.rolled_over)

    def state_dict(self) -> dict[str, Any]:
        return {
            "results": [result._asdict() for result in self.results],
            "points": json.dumps(self.points),  # Text loads far faster than thousands of pickled dicts.
            "since_result": asdict(self._since_result),
            "since_point": asdict(self._since_point),
            "before_result": asdict(self._before_result),
            "held": json.dumps(self._held),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.results = [Result(**row) for row in state["results"]]
        self.points = [tuple(point) for point in json.loads(state["points"])]
        self._since_result = Scores(**state["since_result"])
        self._since_point = Scores(**state["since_point"])
        self._before_result = Scores(**state["before_result"])
        held = json.loads(state["held"])
        self._held = held and [tuple(point) for point in held]

    def _add_point(self, point: Point) -> None:
        if self._held is not None:
            self._held.append(point)
            return
        self.points.append(point)
        self._append([_event(point)])
        self._on_point(point)

    def _append(self, events: list[Event]) -> None:
        # TensorBoard's own writer has a thread, in which a full disk would go unseen.
        records = BytesIO()
        for event in events:
            RecordWriter(records).write(event.SerializeToString())
        with self._events_file.open("ab") as file:
            file.write(records.getvalue())


def _event(point: Point) -> Event:
    frames, wall_time, values = point
    summary = Summary(value=[Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()])
    return Event(wall_time=wall_time, step=frames, summary=summary)
