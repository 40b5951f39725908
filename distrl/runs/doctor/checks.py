"""The checks. Each returns what it saw, or raises what is wrong."""

import itertools
import math
import signal
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from gymnasium.spaces import Box
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from distrl.configs.checks import check_config
from distrl.configs.compose import compose, compose_config
from distrl.configs.schema import Config
from distrl.envs import Emulators
from distrl.errors import DistrlError
from distrl.replay import Replay
from distrl.replay.tiles import free_memory
from distrl.runs.start import train
from distrl.runs.trials import agreement, made_up
from distrl.runs.trials.trial import try_out
from distrl.system.tensor_files import deserialise
from distrl.training.auto import resolve_auto
from distrl.training.torch_settings import applied
from distrl.training.trainer import Trainer

CHECKED_CAPACITY = 320_000
_WIDEST_ON_CPU = 512  # BBF's wider layers would take a third of the doctor's time, in the same kernels.

# These are relative errors. Gradients have differed by up to 0.001 in fp32 and 0.36 in bf16. Single
# weights, whose steps Adam magnifies where the gradient is small, differed by 0.03 in fp32.
_GRADIENT_TOLERANCES = {"bf16": 0.5, "fp32": 0.02}
_STATE_TOLERANCE = 0.25


class Skipped(Exception):
    """The check does not apply to this machine. The message says why."""


def config_for(device: str, *overrides: str) -> Config:
    """The same overrides serve every agent, so those that one of them does not use are not refused."""
    common = ["preset=paper", "imputation=closed_form", "compile=false", f"device={device}"]
    config = compose([*common, *overrides]).config
    check_config(config)
    return resolve_auto(config)


def check_device(device: str) -> str:
    config = config_for(device)
    with applied(config):
        total = float(torch.ones(64, 64, device=config.device).matrix_power(2).sum())
    if total != 64**3:
        raise DistrlError(f"a product of matrices of ones on {config.device} sums to {total}, not {64**3}")
    if config.device == "cpu":
        return f"PyTorch {torch.__version__} computes on the CPU, in {config.precision}"
    card = torch.cuda.get_device_properties(config.device)
    return (
        f"PyTorch {torch.__version__} computes on the {card.name} (capability {card.major}.{card.minor}, "
        f"{card.total_memory / 1e9:.0f} GB) with CUDA {torch.version.cuda}, in {config.precision}"
    )


def check_update(device: str, agent: str, emulators: Emulators) -> str:
    """Compares an update with one in fp32 without oneDNN, so that a CPU's tuned kernels are checked too."""
    small = ["num_envs=2", "learning.batch_size=8", "learning.block_updates=1", "cuda_graphs=false"]
    config, seen = config_for(device, f"agent={agent}", *small), []
    if config.device == "cpu":
        config.network.hidden = [min(width, _WIDEST_ON_CPU) for width in config.network.hidden]
    with applied(config):
        reference = made_up.made_up_trainer(replace(config, device="cpu", precision="fp32"), emulators)
        made_up.fill(reference)

        def learn(trainer: Trainer) -> None:
            with torch.backends.mkldnn.flags(trainer is not reference, None, None, None), HostRandomness():
                made_up.learn(trainer)

        for precision in dict.fromkeys([config.precision, "fp32"]):
            subject = made_up.made_up_trainer(replace(config, precision=precision), emulators)
            errors = agreement.errors(reference, subject, learn)
            gradient = {"the gradient": errors["learner.optimizers.network.mean"]}
            fault = agreement.worst(gradient, _GRADIENT_TOLERANCES[precision])
            if fault := fault or (agreement.worst(errors, _STATE_TOLERANCE) if precision == "fp32" else None):
                raise DistrlError(f"in {precision}, {fault}")
            if not subject.learner.is_finite():
                raise DistrlError(f"in {precision}, the loss or the weights are not finite")
            seen.append(f"{gradient['the gradient']:.2%} in {precision}")
    return f"the gradient is within {' and '.join(seen)} of the CPU's plain one"


def check_graphs(device: str, agent: str, emulators: Emulators) -> str:
    config = config_for(device, f"agent={agent}", "replay.capacity=1000")
    # SciPy's solver divides an update into graphs in another way, so it is tried as well.
    strategies = ["closed_form", "scipy"] if config.agent.get("uses_imputation") else ["closed_form"]
    for strategy in strategies:
        config = replace(config, imputation=replace(config.imputation, strategy=strategy))
        if fault := try_out(config, emulators, is_new=False).of_graphs:
            raise DistrlError(fault)
    return "replaying its graphs equals eager"


def check_replay_buffer(device: str, emulators: Emulators) -> str:
    # Without `deterministic`, a GPU writes with other kernels.
    for deterministic in ["true"] if config_for(device).device == "cpu" else ["true", "false"]:
        config = config_for(device, f"replay.capacity={CHECKED_CAPACITY}", f"deterministic={deterministic}")
        # The store of tiles grows into half of the free memory.
        needed = 2.5 * CHECKED_CAPACITY * emulators.frame_space.low.nbytes
        if free_memory(torch.device(config.device)) < needed:
            raise Skipped(f"it needs {needed / 1e9:.1f} GB of free memory")
        with applied(config):
            _check_last_rows(replace(config, num_envs=100), emulators.frame_space)
    return f"the last rows of {CHECKED_CAPACITY:,} transitions read back as they were written"


def _check_last_rows(config: Config, space: Box) -> None:
    """Fills a replay buffer with frames that share no tile, so it grows past 2³¹ bytes, and reads its end."""
    device, envs, stack = torch.device(config.device), config.num_envs, config.env.frame_stack
    replay = Replay(config, space, device)
    size, yes = replay.frames.rounds * envs, torch.ones(envs, dtype=torch.bool, device=device)
    noise = torch.randint(2**31, (math.prod(space.shape) // 4,), dtype=torch.int32)

    def frames_of(numbers: Tensor) -> Tensor:
        return (noise + numbers.int()[..., None]).view(torch.uint8).unflatten(-1, space.shape)

    for row, numbers in enumerate(torch.arange(size + envs).split(envs)):  # The last wraps round to slot 0.
        replay.frames.write(row, frames_of(numbers)[None].numpy())
        numbers = numbers.to(device)
        replay.add((numbers % 2).float(), yes, numbers < envs, numbers % 5)
    slots = torch.arange(size - 2 * envs, size)
    read, stacks = replay.transitions(slots.to(device)), slots[:, None] + envs * torch.arange(1 - stack, 1)
    expected = {
        "observation": frames_of(stacks),
        "next_observation": frames_of(stacks + envs),
        "action": slots % 5,
        "reward": (slots + envs) % 2,
    }
    for name, values in expected.items():
        if (wrong := (getattr(read, name).cpu() != values).view(len(slots), -1).any(1)).any():
            raise DistrlError(f"the {name} of slot {int(slots[wrong].min()):,} is not what was written")


def check_resume(device: str) -> str:
    command = ["agent=er_dqn", "preset=smoke", f"device={device}", "deterministic=true", "log.progress=false"]
    command += ["frames=1600", "learning.batch_size=8", "eval.episodes=1", "env.max_game_frames=400"]
    with TemporaryDirectory() as folder:

        def trained(name: str, *overrides: str) -> dict[str, Tensor]:
            config = compose_config([*command, f"run_dir={Path(folder, name)}", *overrides])
            ending = train(config)
            if ending.signal is not None:
                signal.raise_signal(ending.signal)  # It was meant for the doctor.
            return deserialise(ending.folder.model_file.read_bytes())

        unbroken = trained("unbroken")
        trained("resumed", "frames=1360")
        resumed = trained("resumed")
    for name, weight in unbroken.items():
        if not torch.equal(weight, resumed[name]):
            raise DistrlError(f"a resumed run ends with another {name} than an unbroken one")
    return "ER-DQN, with a SciPy worker, resumes to the same bits as an unbroken run"


class HostRandomness(TorchDispatchMode):
    """Draws every random tensor on the CPU, so that two devices get the same numbers."""

    def __init__(self) -> None:
        super().__init__()
        self._seeds = itertools.count()

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        if torch.Tag.nondeterministic_seeded in operation.tags:
            args, kwargs = tree_map(_on_host, (args, kwargs or {}))
            torch.default_generator.manual_seed(next(self._seeds))
            result.copy_(operation(*args, **kwargs))
        return result


def _on_host(argument: Any) -> Any:
    if isinstance(argument, Tensor):
        return argument.to("cpu", _on_host(argument.dtype), copy=True)
    if isinstance(argument, torch.device):
        return torch.device("cpu")
    return torch.float32 if argument is torch.bfloat16 else argument
