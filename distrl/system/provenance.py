"""What a run records of the machine and the packages that it ran on."""

import platform
from importlib.metadata import version

import torch

from distrl.system.devices import has_amx, has_fast_bf16


def describe_hardware() -> dict[str, str]:
    """Describes only what decides rounding: a host name would make each cluster node another machine."""
    description = {
        "cpu": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
        "fast_bf16": "amx" if has_amx() else "yes" if has_fast_bf16(torch.device("cpu")) else "no",
    }
    if torch.cuda.is_available():
        description["gpu"] = ", ".join(
            sorted(set(map(torch.cuda.get_device_name, range(torch.cuda.device_count()))))
        )
    return description


def gpu_memory() -> list[int]:
    """Returns the bytes of memory on each GPU."""
    cards = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    return [torch.cuda.get_device_properties(card).total_memory for card in cards]


def package_versions() -> dict[str, str]:
    versions = {name: version(name) for name in ("distrl", "ale-py", "gymnasium", "numpy", "scipy")}
    # The metadata of PyTorch on PyPI lacks its build, such as +cu130.
    return {"python": platform.python_version(), "torch": str(torch.__version__)} | versions
