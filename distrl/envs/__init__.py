"""Atari and Gymnasium environments, as games that several emulators play side by side."""

from distrl.configs.schema import Config
from distrl.envs.atari import AtariEmulators, FilmedEmulator
from distrl.envs.emulators import Emulators
from distrl.envs.gym import GymEmulator
from distrl.envs.separate import Member, SeparateEmulators
from distrl.envs.streams import GameStreams, Timestep
from distrl.envs.variations import VariationEmulator
from distrl.games import is_gymnasium_id
from distrl.machine import usable_cores

__all__ = [
    "Emulators",
    "GameStreams",
    "SeparateEmulators",
    "Timestep",
    "make_emulators",
    "make_filmed_emulator",
    "make_member",
    "make_separate_emulators",
]


def make_emulators(config: Config, count: int) -> Emulators:
    """The fastest way to step all of them."""
    if is_gymnasium_id(config.game) or config.env.is_variation:
        return make_separate_emulators(config, count)
    return AtariEmulators(config.game, count, config.env, _threads(config))


def make_separate_emulators(config: Config, count: int) -> SeparateEmulators:
    """They play the same games as those of `make_emulators`, and each can be stopped."""
    return SeparateEmulators([make_member(config) for _ in range(count)], _threads(config))


def make_filmed_emulator(config: Config) -> GymEmulator | VariationEmulator | FilmedEmulator:
    """It plays the same games too, and its `screen()` gives RGB bytes [height, width, 3]."""
    if is_gymnasium_id(config.game):
        return GymEmulator(config, filmed=True)
    return (VariationEmulator if config.env.is_variation else FilmedEmulator)(config.game, config.env)


def make_member(config: Config) -> Member:
    if is_gymnasium_id(config.game):
        return GymEmulator(config)
    if config.env.is_variation:
        return VariationEmulator(config.game, config.env)
    return AtariEmulators(config.game, 1, config.env, threads=1)


def _threads(config: Config) -> int:
    return usable_cores() if config.env.threads == "auto" else int(config.env.threads)
