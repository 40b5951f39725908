"""Atari and Gymnasium environments, several of which are stepped side by side."""

from distrl.configs.games import is_gymnasium_id
from distrl.configs.schema import Config
from distrl.envs.atari import AtariEmulators, RenderingEmulator
from distrl.envs.emulators import Emulators
from distrl.envs.gym import GymEnv
from distrl.envs.remote import remote_variations
from distrl.envs.separate import Member, SeparateEmulators
from distrl.envs.streams import EpisodeStreams, Timestep
from distrl.envs.variations import VariationEmulator
from distrl.system.limits import usable_cores

__all__ = [
    "Emulators",
    "EpisodeStreams",
    "SeparateEmulators",
    "Timestep",
    "make_emulators",
    "make_member",
    "make_rendering_env",
    "make_separate_emulators",
]


def make_emulators(config: Config, count: int) -> Emulators:
    """Returns `count` environments, in the form that steps all of them fastest."""
    if is_gymnasium_id(config.game) or config.env.is_variation:
        return make_separate_emulators(config, count)
    return AtariEmulators(config.game, count, config.env, _threads(config))


def make_separate_emulators(config: Config, count: int) -> SeparateEmulators:
    """Returns environments that play the same episodes as `make_emulators`, but can be stopped singly."""
    threads = min(_threads(config), count)
    if config.env.is_variation and threads > 1:
        return SeparateEmulators(remote_variations(config.game, config.env, count, threads), threads)
    return SeparateEmulators([make_member(config) for _ in range(count)], threads)


def make_rendering_env(config: Config) -> GymEnv | VariationEmulator | RenderingEmulator:
    """Returns one environment, as in training, whose `screen()` gives RGB bytes [height, width, 3]."""
    if is_gymnasium_id(config.game):
        return GymEnv(config, renders=True)
    if config.env.is_variation:
        return VariationEmulator(config.game, config.env, renders=True)
    return RenderingEmulator(config.game, config.env)


def make_member(config: Config) -> Member:
    if is_gymnasium_id(config.game):
        return GymEnv(config)
    if config.env.is_variation:
        return VariationEmulator(config.game, config.env)
    return AtariEmulators(config.game, 1, config.env, threads=1)


def _threads(config: Config) -> int:
    return usable_cores() if config.env.threads == "auto" else int(config.env.threads)
