"""Whether a run compiles its update."""

from dataclasses import replace

from distrl.configs.schema import Config

# Compiling takes about half a minute, and saves a typical agent 0.4 ms a gradient step on an H100.
_STEPS_THAT_REPAY = 75_000


def with_compile_choice(config: Config) -> Config:
    """Replaces `compile=auto`. The device has been chosen already."""
    if config.compile != "auto":
        return config
    is_long = config.schedule.updates_by(config.frames) >= _STEPS_THAT_REPAY
    return replace(config, compile=config.device != "cpu" and is_long)
