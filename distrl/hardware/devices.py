"""Which device a run gets, and what it can do."""

import torch

from distrl.configs.checks import check_device_name
from distrl.errors import DistrlError


def resolve_device(name: str) -> str:
    if name == "cpu":
        return name
    check_device_name(name)
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto":
        return "cuda" if gpus else "cpu"
    if int(name.partition(":")[2] or 0) >= gpus:
        raise DistrlError(f"device={name} is not there: PyTorch {torch.__version__} sees {gpus} GPUs")
    return name


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
