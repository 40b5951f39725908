"""Running every check and timing in turn. One that fails hides no other."""

import gc
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import partial
from itertools import starmap
from typing import Any, Literal

import torch

from distrl.configs.layers import group_options
from distrl.doctor import checks, speeds
from distrl.doctor.timings import Timings, save_timings
from distrl.envs import make_emulators
from distrl.errors import DistrlError, first_line
from distrl.hardware.graphs import has_graphs
from distrl.machine import usable_cores

AGENTS = group_options("agent")
TIMED_AGENT = "qr_dqn_1"
NUM_ENVS = (8, 16, 32)

_REPORT = "send us the output of `distrl doctor --json`"
_CURES = {
    "device": "Check `nvidia-smi` and the build of PyTorch, or use --device cpu",
    "update": "Do not train this agent here yet. If only bf16 fails, set precision=fp32. Otherwise try "
    f"another version of PyTorch, and {_REPORT}",
    "graphs": f"Train with cuda_graphs=false, and {_REPORT}",
    "replay": f"Keep replay.capacity at 300000 or less, have the memory tested, and {_REPORT}",
    "resume": f"Check that the temporary folder (TMPDIR) has room. If it has, {_REPORT}",
    "speed": f"Stop other programs that hold memory or the card. If it fails again, {_REPORT}",
    "saved": "Set XDG_CACHE_HOME to a folder that can be written",
}


@dataclass
class Check:
    name: str
    status: Literal["passed", "failed", "skipped"]
    detail: str
    cure: str | None
    seconds: float


class Examination:
    """Yields each check in turn. `seconds` is the length of each timing, and 0 leaves the timings out."""

    def __init__(self, device: str, seconds: float) -> None:
        self.timings: dict[str, Any] = {}
        self._device = device
        self._seconds = seconds

    def __iter__(self) -> Iterator[Check]:
        device = self._device
        yield (first := _attempt("device", partial(checks.check_device, device)))
        if first.status == "failed":
            return
        config = checks.config_for(device)
        emulators = make_emulators(config, 1)
        steps: dict[str, Callable[[], str]] = {}
        steps |= {f"update {one}": partial(checks.check_update, device, one, emulators) for one in AGENTS}
        steps["replay"] = partial(checks.check_replay_buffer, device, emulators)
        steps["resume"] = partial(checks.check_resume, device)
        if has_graphs(config.device):  # They come last, since a failed capture can spoil the device.
            steps |= {f"graphs {one}": partial(checks.check_graphs, device, one, emulators) for one in AGENTS}
        else:
            steps["graphs"] = _no_graphs
        if self._seconds:
            name = "cpu" if config.device == "cpu" else torch.cuda.get_device_name(config.device)
            self.timings |= {
                "device": name,
                "cores": usable_cores(),
                "precision": config.precision,
                "sharing": {},
            }
            steps |= {f"speed {agent}": partial(self._time_training, agent) for agent in AGENTS}
            steps["speed of evaluation"] = self._time_evaluation
            steps["speed of SciPy"] = self._time_solver
            steps["speed by num_envs"] = self._time_num_envs
            steps["speed of sharing"] = self._time_sharing
            steps["saved"] = self._save
        yield from starmap(_attempt, steps.items())

    def _time_training(self, agent: str) -> str:
        config = checks.config_for(self._device, f"agent={agent}")
        speed = self.timings.setdefault("training", {})[agent] = speeds.training(config, self._seconds)
        return f"{_speed(speed)} frames/s"

    def _time_evaluation(self) -> str:
        config = checks.config_for(self._device, f"agent={TIMED_AGENT}")
        speed = self.timings["evaluation"] = speeds.evaluation(config, self._seconds)
        return f"{_speed(speed)} frames/s"

    def _time_solver(self) -> str:
        config = checks.config_for(self._device, "agent=er_dqn", "imputation=scipy")
        workers = max(int(config.imputation.workers), 1)
        rows = {count: speeds.solver_rows(config, count, self._seconds) for count in {1, workers}}
        self.timings["solver_rows"] = rows[1]
        ceiling = rows[workers] * config.learning.update_every_frames / config.learning.batch_size
        self.timings["solver_ceiling"] = ceiling
        text = f"{rows[1]:,.0f} rows/s a worker. A lone run's {workers} keep up with {ceiling:,.0f} frames/s"
        if ceiling < self.timings.get("training", {}).get("er_dqn", 0):
            text += ", so er_dqn would wait for them: use more cores, or imputation=closed_form"
        return text

    def _time_num_envs(self) -> str:
        found = self.timings["num_envs"] = {}
        for count in NUM_ENVS:
            config = checks.config_for(self._device, f"agent={TIMED_AGENT}", f"num_envs={count}")
            found[str(count)] = speeds.training(config, self._seconds)
        listed = ", ".join(f"{_speed(speed)} with {count}" for count, speed in found.items())
        return f"{TIMED_AGENT}'s frames/s: {listed}"

    def _time_sharing(self) -> str:
        config = checks.config_for(self._device, f"agent={TIMED_AGENT}")
        counts = [runs for runs in (2, 4) if runs <= usable_cores()]
        if not counts:
            raise checks.Skipped("there is only one core")
        alone = speeds.training(config, 2 * self._seconds)
        totals = {runs: speeds.together(config, runs, 2 * self._seconds) for runs in counts}
        self.timings["sharing"] = {runs: total / alone for runs, total in totals.items()}
        text = "; ".join(
            f"{runs} runs give {_speed(total)} frames/s in all, {total / alone:.2f} times one run's"
            for runs, total in totals.items()
        )
        if config.device != "cpu":
            self.timings["mps"] = is_on = speeds.mps_is_on()
            text += ". MPS is on" if is_on else ". MPS is off, so they take turns on the card"
        return text

    def _save(self) -> str:
        names = [field.name for field in fields(Timings)]
        if not self.timings.keys() >= set(names):
            raise checks.Skipped("some timings are missing")
        save_timings(Timings(*(self.timings[name] for name in names)))
        return "a dry run now takes its hours from these timings"


def _attempt(name: str, step: Callable[[], str]) -> Check:
    gc.collect()  # This frees the last step's networks and replay buffer.
    started = time.monotonic()
    try:
        check = Check(name, "passed", step(), None, 0)
    except checks.Skipped as reason:
        check = Check(name, "skipped", str(reason), None, 0)
    except Exception as error:
        cause = str(error) if isinstance(error, DistrlError) else first_line(error)
        check = Check(name, "failed", cause, _CURES[name.partition(" ")[0]], 0)
    check.seconds = round(time.monotonic() - started, 1)
    return check


def _no_graphs() -> str:
    raise checks.Skipped("a CPU has no CUDA graphs")


def _speed(frames_a_second: float) -> str:
    return f"{frames_a_second:,.{0 if frames_a_second >= 10 else 1}f}"
