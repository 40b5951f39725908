"""Which device a run gets, and what it can do."""

import os
import re
from pathlib import Path

import torch

from distrl.errors import DistrlError

DEVICE_FILES = Path("/dev")

_OLDER_BUILD = "PyTorch's CUDA 12.6 build (cu126), which needs `torch<2.15`"


def resolve_device(name: str) -> str:
    """Resolves `auto` to the CPU only where there is no GPU, so that no run leaves one idle for days."""
    if name == "cpu":
        return name
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if not gpus:
        _refuse_unreachable_card()
    if name == "auto":
        name = "cuda" if gpus else "cpu"
    if name != "cpu":
        index = int(name.partition(":")[2] or 0)
        if index >= gpus:
            raise DistrlError(f"device={name} is not there: PyTorch {torch.__version__} sees {gpus} GPUs")
        _require_kernels(index)
    return name


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return has_amx() or bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def has_amx() -> bool:
    return bool(torch.cpu.get_capabilities().get("amx_tile"))


def _refuse_unreachable_card() -> None:
    if torch.cuda.device_count():  # It asks the driver's management library, which answers at any version.
        raise _unusable(
            f"its CUDA {torch.version.cuda} does not start, most often because the driver is too old",
            f"Update the driver (CUDA 13 needs 580), or install {_OLDER_BUILD}",
        )
    is_hidden = not re.match(r"\s*(\d|GPU-|MIG-)", os.environ.get("CUDA_VISIBLE_DEVICES", "0"))
    if is_hidden or not any(os.access(file, os.W_OK) for file in DEVICE_FILES.glob("nvidia[0-9]*")):
        return
    if torch.version.cuda is None:
        raise _unusable("it is built without CUDA", "Install a CUDA build of PyTorch")
    raise _unusable(
        "the driver shows it no card",
        "Check CUDA_VISIBLE_DEVICES and `nvidia-smi`; a driver that was just updated needs a reboot",
    )


def _require_kernels(index: int) -> None:
    """Raises if PyTorch's build lists no kernels for this GPU. Running one would take the GPU's memory."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not built:  # ROCm names its architectures otherwise.
        return
    card = torch.cuda.get_device_capability(index)
    older = [(kind, int(major)) for kind, major, minor in built if (int(major), int(minor)) <= card]
    # Machine code runs on later cards of its own generation, and PTX (`compute`) on all later cards.
    if not any(kind == "compute" or major == card[0] for kind, major in older):
        raise _unusable(
            f"it has no code for the {torch.cuda.get_device_name(index)} (capability {card[0]}.{card[1]})",
            f"Install {'a build of PyTorch for a newer CUDA' if older else _OLDER_BUILD}",
        )


def _unusable(cause: str, cure: str) -> DistrlError:
    return DistrlError(
        f"this machine has a GPU that PyTorch {torch.__version__} cannot use: {cause}. {cure}. "
        "pytorch.org/get-started/locally gives each build's command, and device=cpu does without the GPU"
    )
