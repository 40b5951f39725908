"""Sharing out the cores among a run's learner, emulators and SciPy workers."""

from dataclasses import replace

import torch

from distrl.configs.schema import Config
from distrl.hardware.devices import has_fast_bf16, resolve_device
from distrl.machine import usable_cores

_MOST_THREADS = 8  # A batch of 32 has too little work for more.
_MOST_WORKERS = 32


def resolve_auto(config: Config) -> Config:
    """The config with every `auto` replaced by this machine's choice."""
    device = resolve_device(config.device)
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


def _chosen(setting: int | str, automatic: int) -> int:
    return automatic if setting == "auto" else int(setting)
