"""Atari and Gymnasium environments, as games that several emulators play side by side."""

from distrl.configs.schema import Config
from distrl.envs.atari import AtariEmulators
from distrl.envs.emulators import Emulators
from distrl.envs.games import Games, Timestep
from distrl.envs.gym import GymEmulators
from distrl.games import is_gymnasium_id

__all__ = ["Emulators", "Games", "Timestep", "make_emulators"]


def make_emulators(config: Config, count: int) -> Emulators:
    if is_gymnasium_id(config.game):
        return GymEmulators(config.game, count, config.env)
    return AtariEmulators(config.game, count, config.env)
