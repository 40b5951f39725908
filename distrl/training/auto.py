"""Sharing out cores among a run's learner, its environments and SciPy's workers."""

import math
from dataclasses import replace

import torch

from distrl.configs.checks import check_device_name
from distrl.configs.schema import Config
from distrl.system.devices import has_fast_bf16, resolve_device
from distrl.system.limits import usable_cores
from distrl.training.compiling import with_compile_choice

_MOST_THREADS = 8  # A batch of 32 has too little work for more.
_MOST_WORKERS_ON_CPU = 32
_MOST_WORKERS = 512  # The most that `imputation.workers` takes.
_MOST_BORROWED_CORES = 16  # Few runs gain from more, and each worker takes memory.
CORES_PER_ENV_THREAD = 4  # One thread plays frames faster than three workers impute them.


def resolve_auto(config: Config) -> Config:
    """Returns the config with every `auto` replaced by this machine's choice for a lone run."""
    return within_cores(with_device_and_precision(config), usable_cores())


def with_device_and_precision(config: Config) -> Config:
    """Chooses this machine's device, and what follows from it: the precision, and whether to compile."""
    check_device_name(config.device)
    device, precision = resolve_device(config.device), config.precision
    if precision == "auto":
        precision = "bf16" if has_fast_bf16(torch.device(device)) else "fp32"
    return with_compile_choice(replace(config, device=device, precision=precision))


def within_cores(config: Config, cores: int) -> Config:
    """Replaces `auto` in the thread and worker counts, so that together they fill `cores`."""
    workers = config.imputation.workers if config.uses_scipy else 0
    if config.device == "cpu":
        # Threads change the bits and workers must not, so this never looks at the number of workers.
        threads = _chosen(config.threads, min(cores // 2 if config.uses_scipy else cores, _MOST_THREADS))
        spare = 0 if workers == "auto" else min(cores - int(workers), config.num_envs)
        env_threads, most_workers = _chosen(config.env.threads, max(threads, spare)), _MOST_WORKERS_ON_CPU
    else:
        threads, most_workers = _chosen(config.threads, 1), _MOST_WORKERS
        if workers == "auto":
            own = min(math.ceil(cores / CORES_PER_ENV_THREAD), config.num_envs)
        else:
            own = min(cores - int(workers), config.num_envs + config.eval.num_envs)
        env_threads = _chosen(config.env.threads, own)
    if workers == "auto":
        workers = min(max(cores - max(threads, env_threads), 0), most_workers)
    return replace(
        config,
        threads=threads,
        env=replace(config.env, threads=env_threads),
        imputation=replace(config.imputation, workers=workers),
    )


def within_allocation(config: Config, cores: int | None) -> Config:
    """Resolves the thread and worker counts for a cluster, where a job gets the cores that it asks for."""
    return within_cores(config, cores or (8 if config.uses_scipy else 4))


def borrowing(asked: Config, given: Config, cores: int) -> Config:
    """Returns a job with enough emulator threads and workers to use any of `cores` that others leave idle.

    `given` is `asked` within the job's own share. Threads and workers sleep when they have nothing to do, so
    the system shares the cores among the jobs from moment to moment, and no job has to be started again.
    """
    if given.threads != 1:  # PyTorch's threads wait for each other, so they must never lack a core.
        return given
    if given.device == "cpu":  # There, the learner is slower than one worker.
        asked = replace(asked, threads=1, imputation=given.imputation)
    return max(given, within_cores(asked, min(cores, _MOST_BORROWED_CORES)), key=busy_cores)


def busy_cores(config: Config) -> int:
    """Counts a run's cores: environments take turns with the learner, and SciPy's workers run beside both."""
    return max(int(config.threads), int(config.env.threads)) + int(config.imputation.workers)


def _chosen(setting: int | str, automatic: int) -> int:
    return max(automatic, 1) if setting == "auto" else int(setting)
