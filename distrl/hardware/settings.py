"""PyTorch's and the allocator's global settings during a run."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from distrl.configs.schema import Config

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}

# `deterministic=true` needs this, and PyTorch may read it only once, at the process's first matrix product.
os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")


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


def _keep_freed_memory() -> None:
    """glibc returns large blocks to the system when freed, and every update would fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # From malloc.h.
        # A block of targets is 36 MB of fp32 pixels. Older glibc refuses a threshold over 32 MB.
        sizes = (trim_threshold, 512), (top_pad, 256), (mmap_threshold, 32), (mmap_threshold, 128)
        for option, megabytes in sizes:
            ctypes.CDLL(None).mallopt(option, megabytes * 2**20)
