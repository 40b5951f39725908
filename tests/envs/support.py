from distrl.configs.compose import compose_config
from distrl.envs import EpisodeStreams, make_emulators


def streams_for(*overrides, count=1, seed=0, make=make_emulators):
    config = compose_config(["env.threads=1", *overrides])
    return EpisodeStreams(make(config, count), config.env, seed)
