"""PyTorch's and the allocator's global settings during a run."""

import ctypes
import platform
import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from distrl.configs.schema import Config
from distrl.errors import notice

_UNREPEATABLE = (
    r"(.*?) (does not have a deterministic implementation|defaults to a non-deterministic algorithm)"
)


@contextmanager
def applied(config: Config, unrepeatable: list[str] | None = None) -> Iterator[None]:
    """Applies the resolved `config` to PyTorch's global settings, and restores the caller's afterwards."""
    device = torch.device(config.device)
    _keep_freed_memory()
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(int(config.threads))
        stack.enter_context(full_fp32())
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
            stack.enter_context(kernel_choice(config.deterministic, unrepeatable))
        gpus = [torch.cuda.current_device()] if device.type == "cuda" else []
        stack.enter_context(torch.random.fork_rng(devices=gpus))
        yield


@contextmanager
def full_fp32() -> Iterator[None]:
    """Keeps PyTorch from using TF32 or bf16 inside fp32 operations.

    PyTorch has old and new switches for this. Setting an old one overwrites new ones, and reading an old one
    raises if new ones disagree. So both kinds are set, and the old are read while the new are all "ieee".
    """
    backends: Any = torch.backends
    switches = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    switches += [backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn]
    with ExitStack() as stack:
        for switch in switches:
            stack.callback(_put_back, switch, switch.fp32_precision)
            switch.fp32_precision = "ieee"
        try:
            cudnn_allowed_tf32 = backends.cudnn.allow_tf32
        except RuntimeError:
            cudnn_allowed_tf32 = True
        stack.callback(setattr, backends.cudnn, "allow_tf32", cudnn_allowed_tf32)
        stack.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        backends.cudnn.allow_tf32 = False
        torch.set_float32_matmul_precision("highest")
        for switch in switches:
            switch.fp32_precision = "ieee"
        yield


def _put_back(switch: Any, precision: str) -> None:
    switch.fp32_precision = "none"  # It follows its backend's switch again, if that is where it had it from.
    if switch.fp32_precision != precision:
        switch.fp32_precision = precision


@contextmanager
def kernel_choice(repeatable: bool, unrepeatable: list[str] | None = None) -> Iterator[None]:
    """Chooses repeatable or fast kernels. An operation that has none runs, and joins `unrepeatable`."""
    with ExitStack() as stack:
        for name, value in {
            "enabled": True,
            "benchmark": not repeatable,
            "deterministic": repeatable,
        }.items():
            stack.callback(setattr, torch.backends.cudnn, name, getattr(torch.backends.cudnn, name))
            setattr(torch.backends.cudnn, name, value)
        if repeatable:
            stack.callback(
                torch.use_deterministic_algorithms,
                torch.are_deterministic_algorithms_enabled(),
                warn_only=torch.is_deterministic_algorithms_warn_only_enabled(),
            )
            torch.use_deterministic_algorithms(True, warn_only=True)
            # Filling every new tensor takes a kernel each time, and only matters to code that reads garbage.
            filling: Any = torch.utils.deterministic
            stack.callback(setattr, filling, "fill_uninitialized_memory", filling.fill_uninitialized_memory)
            filling.fill_uninitialized_memory = False
            stack.enter_context(_noting(unrepeatable))
        yield


@contextmanager
def _noting(unrepeatable: list[str] | None) -> Iterator[None]:
    """PyTorch names an operation with no repeatable kernel in a warning."""
    show = warnings.showwarning

    def note(message: Warning | str, *details: Any, **more: Any) -> None:
        if not (found := re.match(_UNREPEATABLE, str(message))):
            show(message, *details, **more)
        elif unrepeatable is not None and found[1] not in unrepeatable:
            unrepeatable.append(found[1])
            notice(f"{found[1]} has no repeatable kernel, so this run may not repeat bit for bit")

    with warnings.catch_warnings():
        warnings.filterwarnings("always", _UNREPEATABLE)
        warnings.showwarning = note
        yield


def _keep_freed_memory() -> None:
    """Stops glibc from returning large freed blocks, which every update would have to fault in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3  # From malloc.h.
        # A block of targets is 36 MB of fp32 pixels. Older glibc refuses a threshold over 32 MB.
        sizes = (trim_threshold, 512), (top_pad, 256), (mmap_threshold, 32), (mmap_threshold, 128)
        for option, megabytes in sizes:
            ctypes.CDLL(None).mallopt(option, megabytes * 2**20)
