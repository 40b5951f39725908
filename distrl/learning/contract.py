"""Checking that an agent, a network and extensions keep the promises on which the trainer relies."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from distrl.agents.base import Agent, of_action
from distrl.build import build_agent, build_network
from distrl.configs.schema import Config
from distrl.envs import Emulators, make_emulators
from distrl.errors import DistrlError, machine_fault
from distrl.extensions import Batch, Extension
from distrl.learning.capture_rules import first_change, no_host_data
from distrl.learning.rehearsal import BATCH, Rehearsal
from distrl.maths.particles import Particles, back_up, equally_weighted
from distrl.networks import Network
from distrl.replay import Transitions

_AXES_ADVICE = "It must take any leading axes: index with [..., i]"
_STATIC_ADVICE = (
    "A CUDA graph cannot wait for a value or change a shape: avoid .item(), .cpu(), .numpy(), `if tensor` "
    "and boolean indexing (use torch.where), keep constants with register_buffer, and give each new "
    "tensor a device"
)


def check(config: Config, capturable: bool = True) -> None:
    emulators = make_emulators(config, 1)
    agent = build_agent(config)
    if not isinstance(getattr(agent, "num_statistics", None), int):
        raise DistrlError("the agent must set num_statistics, the network's outputs an action, to an int")
    if list(agent.parameters()):
        raise DistrlError("the agent has parameters, which nothing would train: put them in the network")
    network = build_network(config, agent, emulators)
    space = emulators.frame_space
    frames = np.random.default_rng(0).uniform(0, 255 if space.dtype == np.uint8 else 1, space.shape)
    observation = torch.from_numpy(frames.astype(space.dtype)).repeat(
        BATCH, config.env.frame_stack, *[1] * frames.ndim
    )
    with torch.random.fork_rng(devices=[]):
        _rehearse(agent, network, observation, emulators.num_actions)
        if capturable:
            on_meta = (
                copy.deepcopy(agent).to("meta"),
                copy.deepcopy(network).to("meta"),
                observation.to("meta"),
            )
            with no_host_data():
                _rehearse(*on_meta, emulators.num_actions)
        if capturable or config.extensions:
            _check_updates(config, emulators, capturable)


def _check_updates(config: Config, emulators: Emulators, capturable: bool) -> None:
    rehearsal = _watched(Rehearsal(config, emulators, "cpu"))
    rehearsal.learner.update()
    rehearsal.act(training=True)
    rehearsal.act(training=False)
    if not rehearsal.learner.is_finite():
        raise DistrlError("an extension's loss has a gradient that is not finite")
    if not capturable:
        return
    functions = _watched(Rehearsal(config, emulators, "meta")).captured_functions()
    with no_host_data(), _calling("an update", torch.device("meta")):
        for function in functions:
            function()
    if change := first_change(rehearsal.captured_functions(), rehearsal.modules()):
        raise DistrlError(
            f"{change}, and a CUDA graph would repeat the first for ever. Keep what changes in a buffer "
            "(register_buffer), and write to it in place: self.count += 1"
        )


def _watched(rehearsal: Rehearsal) -> Rehearsal:
    """Makes every extension's points check what they return, and name themselves when they fail."""
    shapes = {
        "losses": (BATCH,),
        "priority": (BATCH,),
        "action_values": (BATCH, rehearsal.context.num_actions),
    }

    def watching(extension: Extension, point: str, name: str) -> Callable[..., Any]:
        function = getattr(extension, point)

        def call(*arguments: Any) -> Any:
            with _calling(name, rehearsal.context.device, advice=""):
                result = function(*arguments)
            kind = {"losses": dict, "prepare": Batch}.get(point, object)
            if not isinstance(result, kind):
                raise DistrlError(f"{name} must return a {kind.__name__}, not {type(result).__name__}")
            if point in shapes:
                for tensor in result.values() if isinstance(result, dict) else [result]:
                    _expect(tensor, shapes[point], name)
            return result

        return call

    for name, extension in rehearsal.context.extensions.items():
        for point in (*shapes, "before_update", "prepare", "bootstrap", "after_update"):
            setattr(extension, point, watching(extension, point, f"extensions.{name}: {point}"))
    return rehearsal


def _rehearse(agent: Agent, network: Network, observation: Tensor, actions: int) -> None:
    """One update's calls, in the trainer's order."""
    device, count = observation.device, agent.num_statistics
    action = torch.arange(BATCH, device=device) % actions
    reward, discount = (
        torch.linspace(-1, 1, BATCH, device=device),
        torch.linspace(0, 0.99, BATCH, device=device),
    )

    with _calling("the network", device):
        statistics = network(observation)
        _expect(statistics, (BATCH, actions, count), "the network")
    with _calling("mean", device):
        _expect(agent.mean(statistics), (BATCH, actions), "mean of statistics [B, A, K]")
    with _calling("bootstrap", device), torch.no_grad():
        batch = Transitions(observation, action, reward, discount, observation, action)
        reward, next_statistics = agent.bootstrap(batch, network, None)
        _expect(reward, (BATCH,), "bootstrap's reward")
        _expect(next_statistics, (BATCH, count), "bootstrap's statistics")
    with _calling("impute", device):
        target = back_up(_imputed(agent, next_statistics), reward, discount)
        _imputed(agent, statistics.detach())
    with _calling("loss", device):
        losses = agent.loss(of_action(statistics, action), target)
        _expect(losses, (BATCH,), "loss, which gives one number an example,")
        if not losses.requires_grad:
            raise DistrlError("loss has no gradient: it must not detach the statistics")
        gradients = torch.autograd.grad(
            losses.sum(), [p for p in network.parameters() if p.requires_grad], materialize_grads=True
        )
    if device.type != "meta":
        if not all(gradient.isfinite().all() for gradient in gradients):
            raise DistrlError(
                "loss has a gradient that is not finite. Look for sqrt, log or division at 0, and remember "
                "that a terminal transition's target particles are all equal"
            )
        if not any(gradient.any() for gradient in gradients):
            raise DistrlError("loss has a gradient of 0 everywhere, so nothing would be learnt")


def _imputed(agent: Agent, statistics: Tensor) -> Particles:
    if agent.solver is not None and statistics.is_meta:
        return equally_weighted(statistics)  # A solver runs between the graphs, not in one.
    imputed = agent.impute(statistics)
    if not isinstance(imputed, Particles):
        raise DistrlError(f"impute must return distrl.maths.Particles, not {type(imputed).__name__}")
    shape = (*statistics.shape[:-1], imputed.values.shape[-1])
    _expect(imputed.values, shape, "impute's values")
    _expect(imputed.weights, shape, "impute's weights")
    if not statistics.is_meta and not (imputed.weights.sum(-1) - 1).abs().max() < 1e-4:
        raise DistrlError("impute's weights must sum to 1 over the last axis")
    return imputed


def _expect(tensor: object, shape: tuple[int, ...], name: str) -> None:
    if not isinstance(tensor, Tensor) or tensor.shape != shape:
        found = list(tensor.shape) if isinstance(tensor, Tensor) else type(tensor).__name__
        raise DistrlError(f"{name} must have shape {list(shape)} for a batch of {BATCH}, not {found}")
    if not tensor.is_meta and not tensor.isfinite().all():
        raise DistrlError(f"{name} must be finite")


@contextmanager
def _calling(name: str, device: torch.device, advice: str = _AXES_ADVICE) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, TypeError, IndexError, ValueError) as error:
        if machine_fault(error):
            raise
        cause = str(error).partition("\n")[0]
        advice = _STATIC_ADVICE if device.type == "meta" else advice
        raise DistrlError(f"{name} failed: {cause}. {advice}".rstrip()) from error
