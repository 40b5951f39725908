"""Atari and Gymnasium environments, as games that several emulators play side by side."""

from distrl.configs.schema import Config
from distrl.envs.atari import AtariEmulators
from distrl.envs.emulators import Emulators
from distrl.envs.gym import GymEmulator
from distrl.envs.separate import SeparateEmulators
from distrl.envs.streams import GameStreams, Timestep
from distrl.games import is_gymnasium_id
from distrl.machine import usable_cores

__all__ = ["Emulators", "GameStreams", "Timestep", "make_emulators", "make_separate_emulators"]


def make_emulators(config: Config, count: int) -> Emulators:
    """The fastest way to step all of them."""
    if is_gymnasium_id(config.game):
        return make_separate_emulators(config, count)
    return AtariEmulators(config.game, count, config.env, _threads(config))


def make_separate_emulators(config: Config, count: int) -> SeparateEmulators:
    """They play the same games as those of `make_emulators`, and each can be stopped."""
    if is_gymnasium_id(config.game):
        return SeparateEmulators([GymEmulator(config.game, config.env) for _ in range(count)])
    members = [AtariEmulators(config.game, 1, config.env, threads=1) for _ in range(count)]
    return SeparateEmulators(members, _threads(config))


def _threads(config: Config) -> int:
    return usable_cores() if config.env.threads == "auto" else int(config.env.threads)
