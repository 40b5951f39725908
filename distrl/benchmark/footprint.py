"""Estimates of a job's memory and disk. Making one builds the job's agent and network, which checks them."""

from dataclasses import replace
from typing import NamedTuple

from gymnasium.spaces import Box

from distrl.benchmark.slots import Demand, busy_cores
from distrl.build import build_agent, build_network
from distrl.configs.schema import Config, ExplorationConfig, OptimizerConfig
from distrl.envs import make_emulators
from distrl.games import is_gymnasium_id
from distrl.replay import replay_bytes
from distrl.training.run import check_buildable

_PROCESS_BYTES = 600_000_000
_WORKER_BYTES = 100_000_000
_CUDA_HOST_BYTES = 2_000_000_000  # These two are allowances, not measurements.
_CUDA_DEVICE_BYTES = 1_500_000_000
_WEIGHT_COPIES_ON_DISK = 5  # model.pt, the online and target networks, and the optimiser's two means.
_WEIGHT_COPIES_IN_MEMORY = 14  # Those, the gradients, and a save's buffers.


class _Sizes(NamedTuple):
    frame_space: Box
    weight_bytes: int


class Footprints:
    """Builds each distinct agent and network once."""

    def __init__(self) -> None:
        self._sizes: dict[str, _Sizes] = {}

    def demand(self, config: Config) -> Demand:
        """`config` has no `auto` left in its device, threads or workers."""
        frame_space, weight_bytes = self._measure(config)
        ring = replay_bytes(config.replay.capacity, frame_space)
        filled = replay_bytes(
            min(config.replay.capacity, config.frames // config.env.frame_skip), frame_space
        )
        weights = _WEIGHT_COPIES_IN_MEMORY * weight_bytes
        memory = _PROCESS_BYTES + weights + config.uses_scipy * int(config.imputation.workers) * _WORKER_BYTES
        if config.device == "cpu":
            memory, gpu_memory = memory + ring, 0
        else:
            memory += _CUDA_HOST_BYTES
            gpu_memory = _CUDA_DEVICE_BYTES + weights + ring
        saved = _WEIGHT_COPIES_ON_DISK * weight_bytes + filled
        # Without its frames, a checkpoint still has the rest of each transition.
        frames = filled // replay_bytes(1, frame_space) * frame_space.low.nbytes
        kept = saved if config.checkpoint.keep_replay else saved - frames
        return Demand(config.device, busy_cores(config), memory, gpu_memory, kept, saved)

    def _measure(self, config: Config) -> _Sizes:
        # Whether the replay fits is judged later, and perhaps for another machine.
        probe = replace(
            config,
            game=config.game if is_gymnasium_id(config.game) else "pong",
            seed=0,
            run_dir=None,
            device="cpu",
            frames=1,
            replay=replace(config.replay, capacity=2 * config.num_envs),
            threads=1,
            env=replace(config.env, threads=1),
            imputation=replace(config.imputation, workers=0),
            optimizer=OptimizerConfig(),
            exploration=ExplorationConfig(),
        )
        key = repr(probe)
        if key not in self._sizes:
            check_buildable(probe)
            emulators = make_emulators(probe, 1)
            network = build_network(probe, build_agent(probe), emulators)
            self._sizes[key] = _Sizes(emulators.frame_space, sum(p.nbytes for p in network.parameters()))
        return self._sizes[key]
