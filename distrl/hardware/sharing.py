"""Sharing out cores and memory: among a run's learner, emulators and SciPy workers, and among runs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch

from distrl.configs.schema import Config
from distrl.hardware.devices import has_fast_bf16, resolve_device
from distrl.hardware.memory import footprint
from distrl.machine import usable_cores

_MOST_THREADS = 8  # A batch of 32 has too little work for more.
_MOST_WORKERS_ON_CPU = 32
_MOST_WORKERS = 512  # The most that `imputation.workers` takes.
_CORES_PER_EMULATOR_THREAD = 4  # One thread plays frames faster than three workers impute them.


def resolve_auto(config: Config) -> Config:
    """The config with every `auto` replaced by this machine's choice for a lone run."""
    return within_cores(with_device_and_precision(config), usable_cores())


def with_device_and_precision(config: Config) -> Config:
    device, precision = resolve_device(config.device), config.precision
    if precision == "auto":
        precision = "bf16" if has_fast_bf16(torch.device(device)) else "fp32"
    return replace(config, device=device, precision=precision)


def within_cores(config: Config, cores: int) -> Config:
    """Replaces `auto` in the thread and worker counts, so that together they fill `cores`."""
    workers = config.imputation.workers if config.uses_scipy else 0
    if config.device == "cpu":
        # Threads change the bits and workers must not, so this never looks at the number of workers.
        threads = _chosen(config.threads, min(cores // 2 if config.uses_scipy else cores, _MOST_THREADS))
        env_threads, most_workers = _chosen(config.env.threads, threads), _MOST_WORKERS_ON_CPU
    else:
        threads, most_workers = _chosen(config.threads, 1), _MOST_WORKERS
        own = math.ceil(cores / _CORES_PER_EMULATOR_THREAD) if workers == "auto" else cores - int(workers)
        env_threads = _chosen(config.env.threads, min(own, config.num_envs))
    if workers == "auto":
        workers = min(max(cores - max(threads, env_threads), 0), most_workers)
    return replace(
        config,
        threads=threads,
        env=replace(config.env, threads=env_threads),
        imputation=replace(config.imputation, workers=workers),
    )


def within_allocation(config: Config, cores: int | None) -> Config:
    """For a cluster, where a job gets the cores that it asks for."""
    return within_cores(config, cores or (8 if config.uses_scipy else 4))


def busy_cores(config: Config) -> int:
    """The emulators take turns with the learner, while SciPy's workers run beside both."""
    return max(int(config.threads), int(config.env.threads)) + int(config.imputation.workers)


class Gpu(NamedTuple):
    id: str  # As CUDA_VISIBLE_DEVICES names it.
    memory: int


class Slot(NamedTuple):
    """What a running job has been given."""

    cores: int
    memory: int
    gpu: str | None = None
    gpu_memory: int = 0


@dataclass(frozen=True)
class Machine:
    cores: int
    memory: int
    gpus: Sequence[Gpu] = ()
    slots: int | None = None  # Set by hand, it is the only limit on the number of jobs.

    def share(self, configs: Iterable[Config], taken: Sequence[Slot] = ()) -> list[tuple[Config, Slot]]:
        """The runs, from the first, that can start beside those in `taken`, with no `auto` left in them.

        Many narrow runs do more than a few wide ones, so only the cores that are left over widen them.
        """
        asked, slots, _ = self._admitted(configs, taken)
        given = [within_cores(config, self._fewest_cores(config)) for config in asked]
        for cores in range(2, self.cores + 1):
            for index, config in enumerate(asked):
                if sum(slot.cores for slot in (*taken, *slots)) >= self.cores:
                    break
                wide = within_cores(config, cores)
                widened = [*slots[:index], _slot(wide, slots[index].gpu), *slots[index + 1 :]]
                if busy_cores(wide) > slots[index].cores and not self.shortage([*taken, *widened]):
                    given[index], slots = wide, widened
        return list(zip(given, slots, strict=True))

    def limit(self, configs: Iterable[Config]) -> str | None:
        """What keeps more of these runs from starting at once. None if they all start."""
        return self._admitted(configs, [])[2]

    def gpus_for(self, config: Config) -> Sequence[Gpu]:
        if config.device == "cpu":
            return []
        index = config.device.partition(":")[2]
        return [self.gpus[int(index)]] if index else self.gpus

    def beside(self, taken: Sequence[Slot]) -> "Machine":
        """Jobs that run already have used up free memory, which comes back when they end."""
        gpus = [Gpu(gpu.id, max(gpu.memory, _taken_of(gpu, taken))) for gpu in self.gpus]
        return replace(self, memory=max(self.memory, sum(slot.memory for slot in taken)), gpus=gpus)

    def _admitted(
        self, configs: Iterable[Config], taken: Sequence[Slot]
    ) -> tuple[list[Config], list[Slot], str | None]:
        """The runs that start, their narrowest slots, and what the next one lacks."""
        admitted: list[Config] = []
        slots: list[Slot] = []
        for config in configs:
            narrow, others = within_cores(config, self._fewest_cores(config)), [*taken, *slots]
            slot = _slot(narrow, self._best_gpu(narrow, others))
            if self.slots:
                lack = "launcher.slots" if len(others) >= self.slots else None
            else:
                lack = self.shortage([*others, slot])
            if others and lack:  # An idle machine takes any run.
                return admitted, slots, lack
            admitted.append(config)
            slots.append(slot)
        return admitted, slots, None

    def _fewest_cores(self, config: Config) -> int:
        """A GPU run mostly waits for SciPy, so a core for each of many runs would mostly be idle."""
        waits = config.device != "cpu" and config.uses_scipy and config.imputation.workers == "auto"
        return min(_CORES_PER_EMULATOR_THREAD, max(self.cores // (self.slots or 1), 1)) if waits else 1

    def _best_gpu(self, config: Config, taken: Sequence[Slot]) -> str | None:
        needed = footprint(config).gpu_memory

        def crowding(gpu: Gpu) -> tuple[bool, int, int]:
            room = gpu.memory - _taken_of(gpu, taken)
            return room < needed, sum(slot.gpu == gpu.id for slot in taken), -room

        return min(gpus, key=crowding).id if (gpus := self.gpus_for(config)) else None

    def shortage(self, slots: Sequence[Slot]) -> str | None:
        """What the machine has too little of for these jobs together."""
        if self.slots is None:
            if any(_taken_of(gpu, slots) > gpu.memory for gpu in self.gpus):
                return "GPU memory"
            if sum(slot.memory for slot in slots) > self.memory:
                return "memory"
        return "cores" if sum(slot.cores for slot in slots) > self.cores else None


def _slot(config: Config, gpu: str | None) -> Slot:
    needs = footprint(config)
    return Slot(busy_cores(config), needs.memory, gpu, needs.gpu_memory)


def _taken_of(gpu: Gpu, slots: Sequence[Slot]) -> int:
    return sum(slot.gpu_memory for slot in slots if slot.gpu == gpu.id)


def _chosen(setting: int | str, automatic: int) -> int:
    return max(automatic, 1) if setting == "auto" else int(setting)
