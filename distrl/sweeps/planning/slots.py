"""Sharing out a machine's cores, memory and GPUs among the jobs of a sweep."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from distrl.configs.schema import Config
from distrl.runs.trials.memory import footprint
from distrl.system.limits import MOST_MPS_CLIENTS, Gpu
from distrl.training.auto import CORES_PER_ENV_THREAD, borrowing, busy_cores, within_cores


class Slot(NamedTuple):
    """Records what a running job has been given."""

    cores: int  # It uses more while others leave them idle.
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
        """Returns the first runs that can start beside those in `taken`, with no `auto` left in them.

        Many narrow runs do more than a few wide ones, so only the cores that are left over widen their
        slots. Each run can also borrow the cores that others leave idle, if there is memory for its workers.
        """
        asked, slots, _ = self._admitted(configs, taken)
        given = [within_cores(config, self._fewest_cores(config)) for config in asked]
        for cores in range(2, self.cores + 1):
            for index, config in enumerate(asked):
                if sum(slot.cores for slot in (*taken, *slots)) >= self.cores:
                    break
                if busy_cores(wide := within_cores(config, cores)) > slots[index].cores:
                    widened = [*slots[:index], _slot(wide, slots[index].gpu), *slots[index + 1 :]]
                    if not self.shortage([*taken, *widened]):
                        given[index], slots = wide, widened
        for index, config in enumerate(asked):
            wide = borrowing(config, given[index], self.cores)
            slot = slots[index]._replace(memory=footprint(wide).memory)
            widened = [*slots[:index], slot, *slots[index + 1 :]]
            if slot == slots[index] or sum(one.memory for one in (*taken, *widened)) <= self.memory:
                given[index], slots = wide, widened
        return list(zip(given, slots, strict=True))

    def limit(self, configs: Iterable[Config]) -> str | None:
        """Returns what keeps more of these runs from starting at once, or None if they all start."""
        return self._admitted(configs, [])[2]

    def gpus_for(self, config: Config) -> Sequence[Gpu]:
        if config.device == "cpu":
            return []
        index = config.device.partition(":")[2]
        return [self.gpus[int(index)]] if index else self.gpus

    def beside(self, taken: Sequence[Slot]) -> "Machine":
        """Returns this machine with room for the running jobs, whose memory comes back when they end."""
        gpus = [Gpu(gpu.id, max(gpu.memory, _taken_of(gpu, taken))) for gpu in self.gpus]
        return replace(self, memory=max(self.memory, sum(slot.memory for slot in taken)), gpus=gpus)

    def _admitted(
        self, configs: Iterable[Config], taken: Sequence[Slot]
    ) -> tuple[list[Config], list[Slot], str | None]:
        """Returns the runs that start, their narrowest slots, and what the next one lacks."""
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
        return min(CORES_PER_ENV_THREAD, max(self.cores // (self.slots or 1), 1)) if waits else 1

    def _best_gpu(self, config: Config, taken: Sequence[Slot]) -> str | None:
        needed = footprint(config).gpu_memory

        def crowding(gpu: Gpu) -> tuple[bool, int, int]:
            room = gpu.memory - _taken_of(gpu, taken)
            return room < needed, sum(slot.gpu == gpu.id for slot in taken), -room

        return min(gpus, key=crowding).id if (gpus := self.gpus_for(config)) else None

    def shortage(self, slots: Sequence[Slot]) -> str | None:
        """Returns what the machine has too little of for these jobs together."""
        if self.slots is None:
            if any(_taken_of(gpu, slots) > gpu.memory for gpu in self.gpus):
                return "GPU memory"
            if sum(slot.memory for slot in slots) > self.memory:
                return "memory"
            if any(sum(slot.gpu == gpu.id for slot in slots) > MOST_MPS_CLIENTS for gpu in self.gpus):
                return "MPS's clients"
        return "cores" if sum(slot.cores for slot in slots) > self.cores else None


def _slot(config: Config, gpu: str | None) -> Slot:
    needs = footprint(config)
    return Slot(busy_cores(config), needs.memory, gpu, needs.gpu_memory)


def _taken_of(gpu: Gpu, slots: Sequence[Slot]) -> int:
    return sum(slot.gpu_memory for slot in slots if slot.gpu == gpu.id)
