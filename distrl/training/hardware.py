"""Choosing and applying the device, the precision and the thread counts."""

import ctypes
import gc
import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from importlib.metadata import version

import torch
from gymnasium.spaces import Box

from distrl.configs.checks import check_device_name
from distrl.configs.schema import Config
from distrl.errors import DistrlError
from distrl.machine import available_memory, usable_cores
from distrl.replay import replay_bytes

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}

_MOST_THREADS = 8  # A batch of 32 has too little work for more.
_MOST_WORKERS = 32
_MEMORY_BESIDE_REPLAY = 500_000_000

# `deterministic=true` needs this, and PyTorch may read it only once, at the process's first matrix product.
os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")


def resolve_auto(config: Config) -> Config:
    """The config with every `auto` replaced by this machine's choice."""
    device = _resolve_device(config.device)
    on_gpu, cores = device != "cpu", usable_cores()
    precision = config.precision
    if precision == "auto":
        precision = "bf16" if has_fast_bf16(torch.device(device)) else "fp32"
    # Threads change the bits and workers must not, so this never looks at the number of workers.
    learner_cores = max(cores // 2, 1) if config.uses_scipy else cores
    threads = _chosen(config.threads, 1 if on_gpu else min(learner_cores, _MOST_THREADS))
    # On a CPU the emulators take turns with the learner, on its cores. A GPU leaves them all to the host.
    env_threads = _chosen(config.env.threads, min(learner_cores, config.num_envs) if on_gpu else threads)
    spare_cores = cores - (env_threads if on_gpu else threads)
    workers = _chosen(config.imputation.workers, min(spare_cores, _MOST_WORKERS) if config.uses_scipy else 0)
    return replace(
        config,
        device=device,
        precision=precision,
        threads=threads,
        env=replace(config.env, threads=env_threads),
        imputation=replace(config.imputation, workers=max(workers, 0)),
    )


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def check_replay_fits(config: Config, frame_space: Box) -> None:
    gc.collect()  # An earlier run in this process may still hold its replay.
    if config.device == "cpu":
        free = available_memory()
    else:
        torch.cuda.empty_cache()
        free = torch.cuda.mem_get_info(config.device)[0]
    needed, free = replay_bytes(config.replay.capacity, frame_space), max(free - _MEMORY_BESIDE_REPLAY, 0)
    if needed > free:
        raise DistrlError(
            f"the replay needs {needed / 1e9:.1f} GB and {config.device} has {free / 1e9:.1f} GB to spare: "
            f"lower replay.capacity to {free // replay_bytes(1, frame_space):,} or less"
        )


@contextmanager
def applied(config: Config) -> Iterator[None]:
    """PyTorch's global settings as the resolved `config` wants them; the caller's come back afterwards."""
    device = torch.device(config.device)
    _keep_freed_memory()
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(int(config.threads))
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
            exact = config.deterministic
            stack.enter_context(
                torch.backends.cudnn.flags(True, benchmark=not exact, deterministic=exact, allow_tf32=False)
            )
            if exact:
                stack.callback(
                    torch.use_deterministic_algorithms, torch.are_deterministic_algorithms_enabled()
                )
                torch.use_deterministic_algorithms(True)
        gpus = [torch.cuda.current_device()] if device.type == "cuda" else []
        stack.enter_context(torch.random.fork_rng(devices=gpus))
        yield


def describe_hardware() -> dict[str, str]:
    """Only what decides a run's rounding: a host name would make every cluster node another machine."""
    description = {
        "cpu": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
        "fast_bf16": "amx"
        if torch.cpu._is_amx_tile_supported()
        else "yes"
        if has_fast_bf16(torch.device("cpu"))
        else "no",
    }
    if torch.cuda.is_available():
        description["gpu"] = ", ".join(
            sorted(set(map(torch.cuda.get_device_name, range(torch.cuda.device_count()))))
        )
    return description


def package_versions() -> dict[str, str]:
    names = ("distrl", "torch", "ale-py", "gymnasium", "numpy", "scipy")
    return {"python": platform.python_version()} | {name: version(name) for name in names}


def _keep_freed_memory() -> None:
    """glibc returns large blocks to the system when freed, and every update would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # From malloc.h.
        # A block of targets is 36 MB of fp32 pixels. Older glibc refuses a threshold over 32 MB.
        sizes = (trim_threshold, 512), (top_pad, 256), (mmap_threshold, 32), (mmap_threshold, 128)
        for option, megabytes in sizes:
            ctypes.CDLL(None).mallopt(option, megabytes * 2**20)


def _resolve_device(name: str) -> str:
    if name == "cpu":
        return name
    check_device_name(name)
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if name == "auto":
        return "cuda" if gpus else "cpu"
    if int(name.partition(":")[2] or 0) >= gpus:
        raise DistrlError(f"device={name} is not there: PyTorch {torch.__version__} sees {gpus} GPUs")
    return name


def _chosen(setting: int | str, automatic: int) -> int:
    return automatic if setting == "auto" else int(setting)
