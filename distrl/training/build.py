"""Building the agent, the network and the extensions that a config names."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from itertools import chain
from pkgutil import resolve_name
from typing import Any, TypeVar, get_type_hints

import msgspec
import numpy as np
import torch
from gymnasium.spaces import Box
from torch import nn

from distrl.agents import Agent
from distrl.configs.schema import Config
from distrl.configs.stored import foreign_classes
from distrl.envs import Emulators
from distrl.errors import BadArgument, DistrlError
from distrl.extensions import Context, Extension
from distrl.networks.hadamax import Hadamax
from distrl.networks.heads import DuelingHead, Stream, start_as_xavier
from distrl.networks.linear import Linear
from distrl.networks.network import Network, encode
from distrl.stored.code import import_own
from distrl.stored.settings import flatten
from distrl.system.seeding import derive_seed

T = TypeVar("T")

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}

_NORMED_TORSOS = ("distrl.networks.Nature", "distrl.networks.MLP")


def acts_on_own_state(config: Config) -> bool:
    """Whether a user's agent or extension may need more than the network to choose an action."""
    return any(key.startswith(("agent", "extensions.")) for key in foreign_classes(config))


def build_agent(config: Config) -> Agent:
    arguments = {key: value for key, value in config.agent.items() if key not in ("name", "uses_imputation")}
    if config.agent.get("uses_imputation"):
        arguments |= {"strategy": config.imputation.strategy, "jacobian": config.imputation.jacobian}
    with _seeded(config, "agent"):
        agent = _instantiate(config, "agent", Agent, arguments)  # type: ignore[type-abstract]
    if not isinstance(getattr(agent, "num_statistics", None), int):
        raise DistrlError("the agent must set num_statistics, the network's outputs an action, to an int")
    settings = flatten(asdict(config))
    for key, reason in agent.refuses.items():
        if settings[key]:
            raise DistrlError(
                f"{key}={str(settings[key]).lower()} makes no sense for {config.agent['name']}: {reason}"
            )
    return agent


def build_extension(context: Context, name: str) -> Extension:
    config, section = context.config, context.config.extensions[name]
    arguments = {key: value for key, value in section.items() if key != "optimizer"}
    with _seeded(config, f"extension {name}"):
        extension = _instantiate(config, f"extensions.{name}", Extension, arguments, context)
    if "optimizer" in section and not any(one.requires_grad for one in extension.trained_parameters()):
        raise DistrlError(f"extensions.{name} has an optimizer section, but no parameters to train")
    return extension.eval().to(context.device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def build_network(config: Config, agent: Agent, emulators: Emulators) -> Network:
    space, settings = stacked_space(config, emulators), config.network
    with _seeded(config, "network"):
        is_normed = settings.layer_norm and settings.torso.get("_target_") in _NORMED_TORSOS
        arguments = settings.torso | ({"layer_norm": True} if is_normed else {})
        torso = _instantiate(config, "network.torso", nn.Module, arguments, space)
        width = feature_count(torso, space)
        head = partial(DuelingHead if settings.dueling else Stream, width, emulators.num_actions)
        network = Network(torso, agent.build_head(width, partial(head, config=settings)), settings.rescale)
        # A user's encoder may be pretrained, and Hadamax has its own first weights.
        spares_torso = "network.torso" in foreign_classes(config) or isinstance(torso, Hadamax)
        encoder = [] if spares_torso else list(torso.modules())
        if settings.xavier:
            _start_as_xavier(encoder, network.head, settings.zero_output)
        elif settings.he_normal:
            _start_as_he(encoder, network.head)
    return network


def _start_as_xavier(encoder: list[nn.Module], head: nn.Module, spare_outputs: bool) -> None:
    for module in chain(encoder, head.modules()):
        if isinstance(module, nn.Conv2d):
            start_as_xavier(module)
        elif isinstance(module, Stream | DuelingHead):
            outputs = [module.output] if isinstance(module, Stream) and not spare_outputs else []
            for layer in (*module.hidden, *outputs):
                assert isinstance(layer, Linear)
                if not layer.noisy:  # As in Dopamine, a noisy layer keeps its own first weights.
                    start_as_xavier(layer)


def _start_as_he(encoder: list[nn.Module], head: nn.Module) -> None:
    stacks = [one.hidden for one in head.modules() if isinstance(one, Stream | DuelingHead)]
    for layer in chain(encoder, *stacks):
        if isinstance(layer, nn.Conv2d | nn.Linear | Linear) and not getattr(layer, "noisy", False):
            nn.init.kaiming_normal_(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


@contextmanager
def _seeded(config: Config, label: str) -> Iterator[None]:
    """Weights are drawn on the CPU, so that a seed gives the same ones on every device."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(config.seed, label))
        yield


def stacked_space(config: Config, emulators: Emulators) -> Box:
    """What a torso is given. The channels of stacked frames [C, H, W] lie side by side."""
    frame = emulators.frame_space
    join = np.concatenate if len(frame.shape) == 3 else np.stack
    low, high = (join([bound] * config.env.frame_stack) for bound in (frame.low, frame.high))
    return Box(low, high, dtype=low.dtype.type)


@torch.no_grad()
def feature_count(torso: nn.Module, space: Box) -> int:
    blanks = torch.from_numpy(np.zeros((2, *space.shape), space.dtype))
    output = encode(torso.eval(), blanks, torch.float32)
    if output.dim() != 2:
        raise DistrlError(f"network.torso must return features [B, F], not shape {list(output.shape)}")
    return output.shape[1]


def _instantiate(config: Config, key: str, base: type[T], node: Mapping[str, Any], *leading: Any) -> T:
    arguments = dict(node)
    target = arguments.pop("_target_", None)
    found = import_class(str(target), config, key)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise DistrlError(f"{key}._target_: {target} must be a subclass of {base.__name__}")
    if missing := getattr(found, "__abstractmethods__", None):
        raise DistrlError(f"{key}._target_: {target} must define {', '.join(sorted(missing))}")
    try:
        inspect.signature(found).bind(*leading, **arguments)
    except TypeError as error:
        raise DistrlError(f"{key}: {target} does not take these arguments: {error}") from None
    if key not in foreign_classes(config):
        arguments = _typed(arguments, get_type_hints(found.__init__), key)
    try:
        return found(*leading, **arguments)
    except ValueError as error:
        raise DistrlError(f"{key}.{error}" if isinstance(error, BadArgument) else f"{key}: {error}") from None


def _typed(arguments: dict[str, Any], types: dict[str, Any], key: str) -> dict[str, Any]:
    typed = {}
    for name, value in arguments.items():
        try:
            typed[name] = msgspec.convert(value, types.get(name, Any), strict=False)
        except msgspec.ValidationError as error:
            raise DistrlError(f"{key}.{name} cannot be {value!r}: {error}") from None
    return typed


def import_class(target: str, config: Config, key: str) -> object:
    try:
        if not target.startswith("distrl."):
            import_own(target.partition(".")[0], config.import_dirs)
        return resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise DistrlError(f"{key}._target_: cannot import {target}: {error}") from None
