"""What jobs take from a machine, and how many fit on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from distrl.configs.schema import Config

_MOST_THREADS = 8  # These two are a lone run's bounds too.
_MOST_WORKERS = 32


class Demand(NamedTuple):
    device: str
    cores: int
    memory: int
    gpu_memory: int
    disk: int  # Once it has finished.
    running_disk: int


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
    slots: int | None = None  # Set by hand, it is the only limit.

    def find_slot(self, demand: Demand, taken: Sequence[Slot]) -> Slot | None:
        """None while the job must wait. An idle machine takes any job."""
        room = {
            gpu.id: gpu.memory - sum(slot.gpu_memory for slot in taken if slot.gpu == gpu.id)
            for gpu in self.gpus_for(demand)
        }
        sharers = {gpu: sum(slot.gpu == gpu for slot in taken) for gpu in room}
        gpu = min(
            room, key=lambda gpu: (room[gpu] < demand.gpu_memory, sharers[gpu], -room[gpu]), default=None
        )
        if self.slots is not None:
            fits = len(taken) < self.slots
        else:
            fits = (
                sum(slot.cores for slot in taken) + demand.cores <= self.cores
                and sum(slot.memory for slot in taken) + demand.memory <= self.memory
                and (gpu is None or demand.gpu_memory <= room[gpu])
            )
        return Slot(demand.cores, demand.memory, gpu, demand.gpu_memory) if fits or not taken else None

    def jobs_at_once(self, demands: Sequence[Demand]) -> int:
        """How many of the jobs, from the first, start together."""
        taken: list[Slot] = []
        for demand in demands:
            if (slot := self.find_slot(demand, taken)) is None:
                break
            taken.append(slot)
        return len(taken)

    def gpus_for(self, demand: Demand) -> Sequence[Gpu]:
        if demand.device == "cpu":
            return []
        index = demand.device.partition(":")[2]
        return [self.gpus[int(index)]] if index else self.gpus

    def beside(self, taken: Sequence[Slot]) -> "Machine":
        """Jobs that run already have used up free memory, which comes back when they end."""
        gpus = [
            Gpu(gpu.id, max(gpu.memory, sum(slot.gpu_memory for slot in taken if slot.gpu == gpu.id)))
            for gpu in self.gpus
        ]
        return replace(self, memory=max(self.memory, sum(slot.memory for slot in taken)), gpus=gpus)


def busy_cores(config: Config) -> int:
    """The emulators take turns with the learner, while SciPy's workers run beside both."""
    workers = int(config.imputation.workers) if config.uses_scipy else 0
    return max(int(config.threads), int(config.env.threads)) + workers


def within_cores(config: Config, cores: int) -> Config:
    """Replaces `auto` in the thread and worker counts, so that together they use no more than `cores`."""
    workers = config.imputation.workers if config.uses_scipy else 0
    own_cores = max(cores // 2 if workers == "auto" else cores - int(workers), 1)
    on_gpu = config.device != "cpu"
    threads = _chosen(config.threads, 1 if on_gpu else min(own_cores, _MOST_THREADS))
    env_threads = _chosen(config.env.threads, min(own_cores, config.num_envs) if on_gpu else threads)
    spare_cores = max(cores - max(threads, env_threads), 0) if config.uses_scipy else 0
    workers = _chosen(config.imputation.workers, min(spare_cores, _MOST_WORKERS))
    return replace(
        config,
        threads=threads,
        env=replace(config.env, threads=env_threads),
        imputation=replace(config.imputation, workers=workers),
    )


def _chosen(setting: int | str, automatic: int) -> int:
    return automatic if setting == "auto" else int(setting)
