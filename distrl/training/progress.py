"""What a user sees while a run trains: a bar on a terminal, and plain lines elsewhere."""

import sys
import time
from collections import deque
from contextlib import suppress
from statistics import fmean

from tqdm import tqdm

from distrl.configs.schema import Config
from distrl.envs import Timestep
from distrl.runs import Result

_RECENT_GAMES = 20
_SPEED_WINDOW_SECONDS = 120


class Progress:
    def __init__(self, config: Config, frames: int) -> None:
        self._config = config
        self._frames = frames
        self._returns: deque[float] = deque(maxlen=_RECENT_GAMES)
        self._readings = deque([(time.monotonic(), frames)])
        self._summarise()
        self._bar = tqdm(
            total=config.frames,
            initial=frames,
            disable=not (config.log.progress and sys.stderr.isatty()),
            unit_scale=True,
            dynamic_ncols=True,
            bar_format="{percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} {desc}",
        )

    @property
    def frames_per_second(self) -> float:
        """Over the last two minutes or so, evaluation and saving included."""
        then, frames_then = self._readings[0]
        return (self._frames - frames_then) / max(time.monotonic() - then, 1e-9)

    def advance(self, frames: int, timestep: Timestep) -> None:
        self._frames = min(frames, self._config.frames)
        self._returns.extend(timestep.score[timestep.last])
        now = time.monotonic()
        if now - self._readings[-1][0] >= 0.5:
            self._readings.append((now, self._frames))
            while len(self._readings) > 2 and now - self._readings[1][0] > _SPEED_WINDOW_SECONDS:
                self._readings.popleft()
            self._bar.n = self._frames
            self._bar.set_description_str(self._status())

    def log(self) -> None:
        if self._bar.disable:
            self.say(f"{self._frames:,} of {self._config.frames:,} {self._status()}")

    def evaluating(self) -> None:
        self._bar.n = self._frames
        self._bar.set_description_str("frames, evaluating")

    def evaluated(self, result: Result) -> None:
        rollover = " (a game's score counter rolled over)" if result.score_rollover else ""
        self.say(
            f"evaluation at {result.frames:,} frames: mean return {result.eval_return:,.1f} "
            f"over {result.eval_episodes} games{rollover}"
        )

    def say(self, line: str) -> None:
        if self._config.log.progress:
            with suppress(OSError):  # A closed terminal or pipe is no reason to stop training.
                tqdm.write(line)
                sys.stdout.flush()

    def close(self) -> None:
        self._bar.close()

    def _status(self) -> str:
        speed = self.frames_per_second
        recent = f"{fmean(self._returns):,.1f}" if self._returns else "-"
        left = tqdm.format_interval((self._config.frames - self._frames) / speed) if speed else "?"
        return f"frames, {speed:,.0f} frames/s, recent return {recent}, {left} left"

    def _summarise(self) -> None:
        config = self._config
        agent = config.agent["name"]
        if config.uses_scipy:
            agent += f", imputation by SciPy (workers: {config.imputation.workers})"
        elif config.agent.get("uses_imputation"):
            agent += ", imputation in closed form"
        resuming = f", resuming at {self._frames:,} frames" if self._frames else ""
        self.say(f"agent     {agent}")
        self.say(f"game      {config.game}, seed {config.seed}, emulators: {config.num_envs}")
        self.say(f"protocol  {config.preset}, {config.frames:,} frames")
        self.say(f"device    {config.device}, {config.precision}, threads: {config.threads}")
        self.say(f"folder    {config.run_dir}{resuming}")
