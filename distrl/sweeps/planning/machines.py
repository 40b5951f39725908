"""The machine that a plan is for: this one, or one that a dry run describes."""

from dataclasses import replace

import torch

from distrl.configs.schema import Config
from distrl.errors import DistrlError
from distrl.sweeps.planning.slots import Machine
from distrl.sweeps.request.dry_run_options import Described
from distrl.system.limits import Gpu, available_memory, usable_cores, visible_gpus
from distrl.training.compiling import with_compile_choice

UNKNOWN_BYTES = 2**62  # Memory of a size that nobody has given limits nothing.


def this_machine(with_gpus: bool) -> Machine:
    return Machine(usable_cores(), available_memory(), visible_gpus() if with_gpus else [])


def is_elsewhere(described: Described, configs: list[Config]) -> bool:
    """A dry run that asks for a GPU where there is none plans for a machine that has one."""
    return described != Described() or (_gpus_named(configs) > 0 and not torch.cuda.is_available())


def other_machine(described: Described, configs: list[Config]) -> Machine:
    """Returns a machine like this one in whatever is not described, with a GPU if the jobs need one."""
    here, named = this_machine(torch.cuda.is_available()), _gpus_named(configs)
    count = (
        max(len(here.gpus), 1 if named or described.gpu_memory else 0)
        if described.gpus is None
        else described.gpus
    )
    if count < named:
        raise DistrlError(
            f"device needs {named} of the machine's GPUs, and it has {count}: raise machine.gpus"
        )
    memory = described.gpu_memory or min((gpu.memory for gpu in here.gpus), default=UNKNOWN_BYTES)
    gpus = [Gpu(str(index), memory) for index in range(count)]
    return Machine(described.cores or here.cores, described.memory or here.memory, gpus)


def with_device_of(machine: Machine, config: Config) -> Config:
    """Resolves `device=auto` for that machine. The precision stays `auto`: only a job there can choose."""
    if config.device == "auto":
        config = replace(config, device="cuda" if machine.gpus else "cpu")
    return with_compile_choice(config)


def _gpus_named(configs: list[Config]) -> int:
    devices = {config.device for config in configs} - {"auto", "cpu"}
    return max((int(device.partition(":")[2] or 0) + 1 for device in devices), default=0)
