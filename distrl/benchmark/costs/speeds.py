"""How fast a job will go, and how that is known. No speed is assumed: each was given or measured."""

from dataclasses import asdict, replace
from typing import NamedTuple

import torch

from distrl.benchmark.planning.plan import Share
from distrl.build import build_agent
from distrl.configs.compose import compose, compose_config
from distrl.configs.schema import Config
from distrl.doctor import speeds as doctor
from distrl.doctor.timings import Timings, read_timings
from distrl.errors import DistrlError
from distrl.hardware.sharing import resolve_auto, within_cores
from distrl.learning.blocks import block_size
from distrl.machine import usable_cores
from distrl.runs.settings import ROUNDING_KEYS, learning_settings
from distrl.training.trials.memory import check_fits_here

_SECONDS_EACH = 1.0
_NO_EFFECT_ON_SPEED = (
    *ROUNDING_KEYS,
    *("game", "seed", "preset", "init_", "imputation.", "optimizer.", "exploration.", "eval."),
    *("learning.discount", "learning.start_frames", "learning.target_every_frames", "replay.capacity"),
    *("env.sticky", "env.max_noops", "env.life_loss", "env.max_game_frames", "env.reward_clip", "env.reseed"),
    *("replay.importance_frames", "extensions.resets.end_frames"),
)


class Speed(NamedTuple):
    """Both speeds are in frames a second."""

    training: float
    evaluation: float
    basis: str
    is_ceiling: bool = False  # The job may be far slower.


class Speedometer:
    """Jobs that do the same work for each frame are timed once."""

    def __init__(self, is_here: bool, gpu_type: str = "", given: Timings | None = None) -> None:
        self._is_here = is_here
        self._gpu_type = "" if given else gpu_type.lower()
        self._timings = {given.device: given} if given else read_timings()
        self._speeds: dict[tuple[object, ...], Speed] = {}
        self._solver_rows: dict[str, float] = {}

    def without_solver(self, share: Share) -> Speed:
        config = share.config
        key = (_work(config), config.device, config.precision, config.threads, share.on_one_device)
        if key not in self._speeds:
            self._speeds[key] = self._from_doctor(share) or self._timed_now(share)
        return self._speeds[key]

    def solver_ceiling(self, config: Config) -> tuple[float, str] | None:
        """Returns the frames a second that SciPy keeps up with, and the basis, or None without a solver."""
        if build_agent(config).solver is None:
            return None
        timings, key = self._timings_for(config), repr((config.agent, config.imputation.jacobian))
        usual = compose_config([])
        if timings and key == repr((usual.agent, usual.imputation.jacobian)):
            rows, basis = timings.solver_rows, "from `distrl doctor`"
        else:
            if key not in self._solver_rows:
                self._solver_rows[key] = doctor.solver_rows(config, 0, _SECONDS_EACH)
            rows, basis = self._solver_rows[key], "timed now on this machine, on made-up rows"
        learning = config.schedule
        rows_a_frame = block_size(config, learning.updates_in_a_row) / learning.update_every_frames
        ceiling = max(int(config.imputation.workers), 1) * rows / rows_a_frame
        return ceiling, f"SciPy's {rows:,.0f} rows a core-second, {basis}"

    def _timings_for(self, config: Config) -> Timings | None:
        if config.device == "cpu":
            return self._timings.get("cpu")
        if self._is_here:
            return self._timings.get(torch.cuda.get_device_name(config.device))
        cards = [name for name in self._timings if name != "cpu"]
        cards = [name for name in cards if _letters(self._gpu_type) in _letters(name)]
        return self._timings[cards[-1]] if cards else None

    def _from_doctor(self, share: Share) -> Speed | None:
        config, timings = share.config, self._timings_for(share.config)
        name = config.agent["name"]
        if not timings or name not in timings.training or config.precision not in ("auto", timings.precision):
            return None
        timed = compose([f"agent={name}", "preset=paper", "imputation=closed_form", "device=cpu"]).config
        if _work(config) != _work(timed):
            return None
        totals = {1: 1.0} | timings.sharing
        if config.device == "cpu":
            # Only timings in which each run had the job's threads will do.
            alike = [n for n in totals if within_cores(timed, timings.cores // n).threads == config.threads]
            if not alike:
                return None
            runs = max((n for n in alike if n <= share.at_once), default=min(alike))
        else:
            runs = share.on_one_device  # More runs than were timed gain nothing.
        factor = totals[max(count for count in totals if count <= runs)] / runs
        basis = f"`distrl doctor` on {timings.device} ({timings.cores} cores, {timings.precision})"
        return Speed(factor * timings.training[name], factor * timings.evaluation, basis)

    def _timed_now(self, share: Share) -> Speed:
        config = share.config
        if config.device == "cpu" or self._is_here:
            try:
                training, evaluation = _time_a_run(config)
            except DistrlError:  # It does not fit here.
                pass
            else:
                turns = 1 if config.device == "cpu" else share.on_one_device
                basis = f"a few seconds of each kind of job, timed now on this machine's {config.device}"
                return Speed(training / turns, evaluation / turns, basis)
        speed = doctor.environments_alone(config, _SECONDS_EACH) * int(config.env.threads)
        return Speed(speed, speed, "the environments alone, timed now on this machine", is_ceiling=True)


def _time_a_run(config: Config) -> tuple[float, float]:
    """Times training and evaluation, with a small replay buffer. SciPy is left out, and timed apart."""
    config = replace(
        config,
        threads=min(int(config.threads), usable_cores()),
        replay=replace(config.replay, capacity=doctor.REPLAY_CAPACITY),
        imputation=replace(config.imputation, strategy="closed_form", workers=0),
    )
    check_fits_here(config := resolve_auto(config))
    return doctor.training(config, _SECONDS_EACH), doctor.evaluation(config, _SECONDS_EACH)


def _work(config: Config) -> str:
    settings = learning_settings(asdict(config)).items()
    return repr([(key, value) for key, value in settings if not key.startswith(_NO_EFFECT_ON_SPEED)])


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))
