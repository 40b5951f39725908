"""What a user sees while a run trains: a bar on a terminal, and plain lines elsewhere."""

import sys
import time
from collections import deque
from contextlib import suppress
from datetime import timedelta
from statistics import fmean

import rich.progress
from rich.table import Column

from distrl.configs.schema import Config
from distrl.envs import Timestep
from distrl.scores.references.ranges import reference_range
from distrl.stored import Result, RunFolder
from distrl.system.paths import from_home
from distrl.system.terminal import bar_console

_RECENT_EPISODES = 20
_SPEED_WINDOW_SECONDS = 120
_EVALUATION_LINE_SECONDS = 60


class Progress:
    def __init__(self, config: Config, frames: int) -> None:
        self._config = config
        self._frames = frames
        self._returns: deque[float] = deque(maxlen=_RECENT_EPISODES)
        self._advanced_at = self._evaluation_line_at = time.monotonic()
        self._readings = deque([(self._advanced_at, frames)])
        self._summarise()
        self._bar = _Bar(config.frames, shown=config.log.progress)

    @property
    def frames_per_second(self) -> float:
        """The speed over the last two minutes or so, evaluations and checkpoints included."""
        then, frames_then = self._readings[0]
        return (self._frames - frames_then) / max(time.monotonic() - then, 1e-9)

    @property
    def lasting_speed(self) -> float:
        """The speed, or 0 until learning starts: earlier frames are far faster, and predict nothing."""
        return (
            0
            if self._frames <= self._config.learning.start_frames < self._config.frames
            else self.frames_per_second
        )

    def advance(self, frames: int, timestep: Timestep) -> None:
        now = time.monotonic()
        if self._frames <= self._config.learning.start_frames < frames:
            self._readings = deque([(self._advanced_at, self._frames)])
        self._frames, self._advanced_at = min(frames, self._config.frames), now
        self._returns.extend(timestep.score[timestep.last].tolist())
        if now - self._readings[-1][0] >= 0.5:
            self._readings.append((now, self._frames))
            while len(self._readings) > 2 and now - self._readings[1][0] > _SPEED_WINDOW_SECONDS:
                self._readings.popleft()
            self._bar.draw(self._frames, self._status())

    def log(self) -> None:
        if not self._bar.is_shown:
            self.say(self._status())

    def evaluating(self, status: str) -> None:
        now, line = time.monotonic(), f"{self._frames:,} frames, {status}"
        if self._bar.is_shown:
            self._bar.draw(self._frames, line)
        elif now - max(self._advanced_at, self._evaluation_line_at) >= _EVALUATION_LINE_SECONDS:
            self._evaluation_line_at = now
            self.say(line)

    def evaluated(self, result: Result) -> None:
        rollover = " (a game's score counter rolled over)" if result.score_rollover else ""
        reference = reference_range(RunFolder(from_home(str(self._config.run_dir))))
        self.say(
            f"evaluation at {result.frames:,} frames: mean return {result.eval_return:,.1f} "
            f"over {result.eval_episodes} episodes{rollover}" + (f"; {reference}" if reference else "")
        )

    def say(self, line: str) -> None:
        if self._config.log.progress:
            with suppress(OSError):  # A closed terminal or pipe is no reason to stop training.
                print(line, flush=True)

    def close(self) -> None:
        self._bar.close()

    def _status(self) -> str:
        frames, total, speed = self._frames, self._config.frames, self.lasting_speed
        recent = f"{fmean(self._returns):,.1f}" if self._returns else "-"
        left = f"{timedelta(seconds=round((total - frames) / speed))} left" if speed else "not learning yet"
        pace = f"{self.frames_per_second:,.0f} frames/s"
        return f"{frames:,} of {total:,} frames, {pace}, recent return {recent}, {left}"

    def _summarise(self) -> None:
        config = self._config
        agent = config.agent["name"]
        if config.uses_scipy:
            agent += f", imputation by SciPy (workers: {config.imputation.workers})"
        elif config.agent.get("uses_imputation"):
            agent += ", imputation in closed form"
        resuming = f", resuming at {self._frames:,} frames" if self._frames else ""
        self.say(f"agent     {agent}")
        self.say(f"game      {config.game}, seed {config.seed}, environments: {config.num_envs}")
        self.say(f"protocol  {config.preset}, {config.frames:,} frames")
        self.say(f"device    {config.device}, {config.precision}, threads: {config.threads}")
        self.say(f"folder    {config.run_dir}{resuming}")


class _Bar:
    """The training thread draws this bar itself, so that nothing else competes for the interpreter."""

    def __init__(self, total: int, shown: bool) -> None:
        console = bar_console()
        self.is_shown = shown and console is not None
        self._progress = rich.progress.Progress(
            rich.progress.TaskProgressColumn(),
            rich.progress.BarColumn(bar_width=12),
            rich.progress.TextColumn("{task.description}", table_column=Column()),
            console=console,
            auto_refresh=False,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),  # Lines go above the bar, unless they are meant for a file.
        )
        self._task = self._progress.add_task("", total=total)
        if self.is_shown:
            with suppress(OSError):
                self._progress.start()
                self._progress.console.show_cursor()  # A killed run could not bring it back.

    def draw(self, frames: int, status: str) -> None:
        if self.is_shown:
            with suppress(OSError):
                self._progress.update(self._task, completed=frames, description=status, refresh=True)

    def close(self) -> None:
        if self.is_shown:
            with suppress(OSError):
                self._progress.stop()
