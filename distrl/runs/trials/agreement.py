"""Two trainers side by side on made-up games, to see whether two ways of computing an update agree."""

import gc
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor

from distrl.configs.schema import Config
from distrl.envs import Emulators
from distrl.errors import DistrlError, first_line, is_out_of_memory
from distrl.runs.trials.made_up import BLOCK_UPDATES, fill, learn, made_up_trainer
from distrl.stored.settings import flatten
from distrl.training.graphs import WARM_UP_CALLS
from distrl.training.torch_settings import kernel_choice
from distrl.training.trainer import Trainer

_REPLAYS = 3  # The first replay repeats the captured call, so only later ones show a frozen number.
_TOLERANCE = 0.05  # Of the step that a tensor takes.


def errors(reference: Trainer, subject: Trainer, move: Callable[[Trainer], object]) -> dict[str, float]:
    """By tensor of their state, how far apart `move` leaves the two, over how far it takes the reference.

    Both start from the reference's state, so that rounding never builds up.
    """
    state = reference.state_dict()
    subject.copy_from(reference)
    before = {name: tensor.to(torch.float32, copy=True) for name, tensor in _tensors(state).items()}
    move(reference)
    move(subject)
    found, shares = _tensors(subject.state_dict()), {}
    for name, expected in _tensors(reference.state_dict()).items():
        if (size := _size(expected)) < math.inf:  # A loss that is not finite is no fault of the subject's.
            step = _size(expected.float() - before.get(name, 0.0))
            error = _size(expected.float() - found[name].to(expected.device, torch.float32))
            # A bias that starts at 0 may move by rounding alone. An optimiser's moments span a network, so
            # they are never mere rounding, though they can be tiny: C51's are about 1e-6 and 1e-10.
            last_bits = 1e-6 * size + (1e-30 if name.startswith("learner.optimizers.") else 1e-7)
            shares[name] = math.inf if math.isnan(error) else max(error - last_bits, 0) / (step + last_bits)
    return shares


def worst(shares: Mapping[str, float], tolerance: float, unit: str = "step") -> str | None:
    """Describes the greatest of `errors`, if it is beyond `tolerance`."""
    name = max(shares, key=shares.__getitem__)
    return f"{name} is off by {shares[name]:.2g} times its {unit}" if shares[name] > tolerance else None


def graph_fault(config: Config, emulators: Emulators) -> str | None:
    """What goes wrong when this run's acting and updates are captured as graphs, if anything."""
    # Kernels that add in any order differ in their last bits, which Adam can magnify to a third of a step.
    with kernel_choice(repeatable=True):
        fault = _compare_graphs(config, emulators)
    release_memory()
    return fault


def release_memory() -> None:
    gc.collect()  # The run may need all of the memory that the trainers and their graphs took.
    torch.cuda.empty_cache()


class _FailedWithGraphs(Exception):
    """From a move that had just succeeded eagerly."""


def _compare_graphs(config: Config, emulators: Emulators) -> str | None:
    eager, graphed = (made_up_trainer(replace(config, cuda_graphs=flag), emulators) for flag in (False, True))
    fill(eager)

    def blamed(move: Callable[[Trainer], object], trainer: Trainer) -> None:
        try:
            _finish(move, trainer)
        except Exception as error:
            if trainer is eager:
                raise
            # A broken capture raises again as it ends, and the first error names the cause.
            cause = error.__context__ if "due to a previous error" in str(error) else None
            raise _FailedWithGraphs(first_line(cause or error)) from error

    try:
        for _ in range((WARM_UP_CALLS + _REPLAYS) * BLOCK_UPDATES):
            for move in (Trainer.step, learn):
                if found := worst(errors(eager, graphed, partial(blamed, move)), _TOLERANCE):
                    return f"a CUDA graph's replay differs from eager: {found}"
    except _FailedWithGraphs as cause:
        fault = f"capturing a CUDA graph failed: {cause}"
        if is_out_of_memory(cause):
            fault = "there is too little memory to compare CUDA graphs with eager updates"
        require_eager(eager, fault, cure="cuda_graphs=false")
        return fault
    return None


def _finish(move: Callable[[Trainer], object], trainer: Trainer) -> None:
    """A GPU reports a kernel's crash only when it is next waited for, which must not be in another's move."""
    move(trainer)
    trainer.learner.is_finite()


def require_eager(eager: Trainer, fault: str, cure: str) -> None:
    """Some failed captures leave the device unusable for the rest of the process."""
    try:
        eager.step()
        _finish(learn, eager)
    except Exception as error:
        raise DistrlError(
            f"{fault}. An eager update then failed too ({first_line(error)}): start with {cure}"
        ) from error


def _tensors(state: Mapping[str, Any]) -> dict[str, Tensor]:
    return {name: value for name, value in flatten(state).items() if isinstance(value, Tensor)}


def _size(tensor: Tensor) -> float:
    """The root mean square."""
    return float(tensor.float().norm()) / max(tensor.numel(), 1) ** 0.5
