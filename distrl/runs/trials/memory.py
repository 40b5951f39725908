"""The memory and disk that a run needs, from its own agent and network, and whether it fits."""

import gc
import math
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakSet

import torch
from gymnasium.spaces import Box
from torch.overrides import TorchFunctionMode

from distrl.configs.checks import check_schedules
from distrl.configs.games import is_gymnasium_id
from distrl.configs.schema import Config, ExplorationConfig, OptimizerConfig
from distrl.envs import make_emulators
from distrl.errors import DistrlError
from distrl.extensions import Batch
from distrl.maths import Particles
from distrl.maths.particles import equally_weighted
from distrl.networks.network import tensors_of
from distrl.replay import replay_bytes
from distrl.replay.rollout import ROWS_AT_ONCE
from distrl.replay.tiles import free_memory
from distrl.runs.trials.made_up import fill, made_up_trainer, tiny
from distrl.system.limits import available_memory
from distrl.training.blocks import block_size, longest_block
from distrl.training.update import bootstrap, losses, targets

_PROCESS_BYTES = 600_000_000
_WORKER_BYTES = 100_000_000
_CUDA_HOST_BYTES = 2_000_000_000  # These three are allowances, not measurements.
_COMPILER_BYTES = 500_000_000
_CUDA_DEVICE_BYTES = 1_500_000_000
_WEIGHT_COPIES_ON_DISK = 6  # The last and the best network, the online and the target, and two of Adam's.
_WEIGHT_COPIES_IN_MEMORY = 18  # Those, the gradients, an evaluation's two pairs and a checkpoint's buffers.
_UNSEEN_WORK = 1.5  # Gradients and kernels' own buffers come on top of the tensors that a forward pass makes.


class Footprint(NamedTuple):
    """Bytes."""

    memory: int
    gpu_memory: int
    working_memory: int  # The part of those that targets and an update take while they are computed.
    disk: int  # Once the run has finished.
    running_disk: int


class _Sizes(NamedTuple):
    frame_space: Box
    weights: int
    target_row: int  # Working memory for each transition.
    update_row: int
    block_row: int  # What a block keeps of each transition, and the copies that a λ-return makes.
    stored_row: int  # What extensions store with each transition.
    longest_block: int


_measured: dict[str, _Sizes] = {}


def footprint(config: Config) -> Footprint:
    """`config` has no `auto` in its device or workers. The first call builds its agent and network."""
    frame_space, weights, target_row, update_row, block_row, stored_row, longest = _sizes(config)
    batch, block = config.schedule.batch_size, math.gcd(config.schedule.block_updates, longest)
    capacity, rows_at_once, kept_whole = config.replay.capacity, block_size(config, block), 0
    if config.rollout.steps is not None:  # Its targets are computed in parts, and its frames are not tiled.
        capacity, rows_at_once = rows_at_once, min(rows_at_once, ROWS_AT_ONCE)
        kept_whole = capacity * (block_row + frame_space.low.nbytes)
    target_rows = rows_at_once + config.num_envs + config.eval.num_envs
    working = round(_UNSEEN_WORK * (target_rows * target_row + batch * update_row)) + kept_whole
    replay = replay_bytes(capacity, frame_space, config.game)
    on_device = working + replay.device + capacity * stored_row
    weight_copies = _WEIGHT_COPIES_IN_MEMORY * weights
    memory = _PROCESS_BYTES + replay.host + weight_copies + int(config.imputation.workers) * _WORKER_BYTES
    memory += _COMPILER_BYTES * (config.compile is True)
    if config.device == "cpu":
        memory, gpu_memory = memory + on_device, 0
    else:
        memory, gpu_memory = memory + _CUDA_HOST_BYTES, _CUDA_DEVICE_BYTES + weight_copies + on_device
    steps = config.frames // config.env.frame_skip
    filled = replay_bytes(min(capacity, steps), frame_space, config.game)
    periodic = config.frames // (config.checkpoint.keep_every_frames or config.frames + 1)
    without_frames = (_WEIGHT_COPIES_ON_DISK + periodic) * weights + filled.rest_on_disk
    saved = without_frames + filled.frames_on_disk
    return Footprint(
        memory, gpu_memory, working, saved if config.checkpoint.keep_replay else without_frames, saved
    )


def check_fits_here(config: Config) -> None:
    """For a run in this process, which has taken its own share already."""
    gc.collect()  # An earlier run in this process may still hold its replay.
    free_on_gpu = 0 if config.device == "cpu" else free_memory(torch.device(config.device))
    if lack := lacking(config, available_memory() + _PROCESS_BYTES, free_on_gpu):
        raise DistrlError(lack)


def lacking(config: Config, free: int, free_on_gpu: int) -> str | None:
    """If the run does not fit, a message that says why and what would."""
    needs = footprint(config)
    kind, needed, room = "memory", needs.memory, free
    if needs.gpu_memory > free_on_gpu:
        kind, needed, room = "GPU memory", needs.gpu_memory, free_on_gpu
    if needed <= room:
        return None

    def is_too_large(capacity: int) -> bool:
        smaller = footprint(replace(config, replay=replace(config.replay, capacity=capacity)))
        return smaller.memory > free or smaller.gpu_memory > free_on_gpu

    capacity = bisect_left(range(config.replay.capacity), True, key=is_too_large) - 1
    if config.rollout.steps is not None:
        cure = "lower num_envs or rollout.steps"
    elif capacity > config.learning.batch_size:
        cure = f"lower replay.capacity to {capacity:,} or less"
    elif config.device != "cpu" and kind == "memory":
        cure = "lower imputation.workers, or free some" if config.imputation.workers else "free some"
    elif needs.working_memory > needed / 3:
        cure = (
            f"targets and an update alone take {needs.working_memory / 1e9:,.1f} GB, so lower "
            "learning.batch_size or learning.block_updates, or choose a smaller agent or network"
        )
    else:
        cure = "no replay.capacity is small enough for that"
    return f"the run needs about {needed / 1e9:,.2f} GB of {kind}, and {room / 1e9:,.2f} GB is free: {cure}"


def _sizes(config: Config) -> _Sizes:
    probe = replace(
        config,
        # Seaquest has all 18 actions. A mode must be tried on the game itself, which may lack it.
        game=config.game if is_gymnasium_id(config.game) or config.env.is_variation else "seaquest",
        seed=0,
        given=None,
        run_dir=None,
        device="cpu",
        precision="fp32",
        threads=1,
        env=replace(config.env, threads=1),
        imputation=replace(config.imputation, workers=0),
    )
    # A sweep of learning rates is measured once. Extensions may read any key, so the probe keeps its own.
    any_capacity = replace(probe.replay, capacity=0)
    key = repr(
        replace(probe, optimizer=OptimizerConfig(), exploration=ExplorationConfig(), replay=any_capacity)
    )
    if key not in _measured:
        with torch.random.fork_rng(devices=[]):
            _measured[key] = _measure(probe)
    return _measured[key]


def _measure(config: Config) -> _Sizes:
    """In fp32, on a few real rows: the meta device would refuse some agents that a CPU can train."""
    emulators = make_emulators(config, 1)
    trainer = made_up_trainer(tiny(config, batch_size=2), emulators)
    learner = trainer.learner
    check_schedules(config, learner.later_steps, learner.target_moves)
    fill(trainer)
    terms = (config.rollout.draws or config.rollout.steps) if config.rollout.steps else 1  # Of a λ-return.

    @torch.no_grad()
    def targets_of(rows: int) -> tuple[Batch, Particles]:
        batch = trainer.replay.transitions(torch.arange(rows))
        for extension in learner.extensions.values():
            batch = extension.prepare(batch)
        following = bootstrap(learner, batch, config.learning.double_q)
        solved = equally_weighted(following.statistics) if learner.agent.solver else None
        one_step = torch.broadcast_tensors(*targets(learner, following, batch.discount, solved))
        return batch, Particles(*torch.stack([part.repeat(1, terms) for part in one_step]).clone())

    batch, target = targets_of(1)
    modules = torch.nn.ModuleList([learner.weights.online, *learner.extensions.values()])
    return _Sizes(
        emulators.frame_space,
        weights=sum(tensor.nbytes for tensor in tensors_of(modules)),
        target_row=_bytes_per_row(targets_of),
        update_row=_bytes_per_row(lambda rows: losses(learner, *targets_of(rows))),
        block_row=sum(field.nbytes for field in (*batch, *4 * target) if isinstance(field, torch.Tensor)),
        stored_row=sum(column[0].nbytes for column in trainer.replay.stored.values()),
        longest_block=longest_block(config, learner.target_moves),
    )


def _bytes_per_row(compute: Callable[[int], object]) -> int:
    """At the fullest moment. Whatever does not grow with the rows cancels in the difference."""
    traces = []
    for rows in (2, 3):
        with _LiveBytes() as live:
            compute(rows)
        traces.append([max(live.after_each_call), *live.after_each_call])
    return max(more - fewer for fewer, more in zip(*traces, strict=False))


class _LiveBytes(TorchFunctionMode):
    """Follows the tensors that torch's functions return, for as long as Python or autograd keeps them."""

    def __init__(self) -> None:
        super().__init__()
        self.after_each_call: list[int] = []
        self._storages: WeakSet[torch.UntypedStorage] = WeakSet()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        for part in result if isinstance(result, tuple | list) else [result]:
            if isinstance(part, torch.Tensor):
                with suppress(RuntimeError):  # Sparse and vmapped tensors show no storage.
                    self._storages.add(part.untyped_storage())
        self.after_each_call.append(sum(storage.nbytes() for storage in self._storages))
        return result
