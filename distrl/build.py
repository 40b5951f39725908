"""Building the agent and the network that a config names."""

import inspect
import sys
from collections.abc import Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import nn

from distrl import agents, networks
from distrl.agents import Agent
from distrl.configs.schema import Config
from distrl.envs import Emulators
from distrl.errors import DistrlError
from distrl.networks.heads import DuelingHead, Stream
from distrl.networks.network import Network, features
from distrl.runs.settings import flatten
from distrl.seeding import derive_seed

T = TypeVar("T")

_OWN_CLASSES = {f"{package.__name__}.{name}" for package in (agents, networks) for name in package.__all__}


def foreign_classes(config: Config) -> dict[str, str]:
    """The classes that the config names and distrl does not ship, by the key of their section."""
    sections = {"agent": config.agent, "network.torso": config.network.torso}
    targets = {key: str(section.get("_target_")) for key, section in sections.items()}
    return {key: target for key, target in targets.items() if target not in _OWN_CLASSES}


def build_agent(config: Config) -> Agent:
    arguments = {key: value for key, value in config.agent.items() if key not in ("name", "uses_imputation")}
    if config.agent.get("uses_imputation"):
        arguments |= {"strategy": config.imputation.strategy, "jacobian": config.imputation.jacobian}
    agent = _instantiate(config, "agent", Agent, arguments)  # type: ignore[type-abstract]
    settings = flatten(asdict(config))
    for key, reason in agent.refuses.items():
        if settings[key]:
            raise DistrlError(f"{key}=true makes no sense for {config.agent['name']}: {reason}")
    return agent


def build_network(config: Config, agent: Agent, emulators: Emulators) -> Network:
    """On the CPU, so that a seed gives the same first weights on every device."""
    frame = emulators.frame_space
    low, high = (np.stack([bound] * config.env.frame_stack) for bound in (frame.low, frame.high))
    space = Box(low, high, dtype=low.dtype.type)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(config.seed, "network"))
        torso = _instantiate(config, "network.torso", nn.Module, config.network.torso, space)
        width = _feature_count(torso, torch.from_numpy(np.zeros((2, *space.shape), space.dtype)))
        head = DuelingHead if config.network.dueling else Stream
        return Network(
            torso, agent.build_head(width, partial(head, width, emulators.num_actions, config=config.network))
        )


def _feature_count(torso: nn.Module, observation: torch.Tensor) -> int:
    buffers = [buffer.clone() for buffer in torso.buffers()]
    with torch.no_grad():
        output = features(torso, observation, torch.float32)
    if output.dim() != 2:
        raise DistrlError(f"network.torso must return features [B, F], not shape {list(output.shape)}")
    if not all(map(torch.equal, buffers, torso.buffers())):
        raise DistrlError(
            "network.torso changes its buffers when called, as BatchNorm does, so acting and evaluating "
            "would change what it learns: use LayerNorm or GroupNorm"
        )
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
    try:
        return found(*leading, **arguments)
    except ValueError as error:
        names_a_key = str(error).split(" ")[0].rstrip(",") in node
        raise DistrlError(f"{key}.{error}" if names_a_key else f"{key}: {error}") from None


def import_class(target: str, config: Config, key: str) -> object:
    folders = config.import_dirs
    sys.path.extend(folder for folder in folders if folder not in sys.path)
    name = target.partition(".")[0]
    try:
        imported = Path(getattr(resolve_name(name), "__file__", None) or "").resolve()
        meant = [file.resolve() for folder in folders if (file := Path(folder, f"{name}.py")).is_file()]
        if meant and imported not in meant:
            raise ImportError(f"Python finds {imported} under that name, so rename {meant[0]}")
        return resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise DistrlError(f"{key}._target_: cannot import {target}: {error}") from None
