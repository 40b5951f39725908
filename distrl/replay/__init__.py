"""The sources of batches: the replay buffer, and the latest rollout.

Adding and sampling have static shapes and never wait for the device.
"""

from distrl.configs.schema import Config
from distrl.replay.buffer import Replay
from distrl.replay.frames import Frames
from distrl.replay.rollout import Rollout
from distrl.replay.sizes import replay_bytes
from distrl.replay.source import NOTHING, Batch, Source

__all__ = ["NOTHING", "Batch", "Frames", "Replay", "Rollout", "Source", "replay_bytes", "source_class"]


def source_class(config: Config) -> type[Replay]:
    return Replay if config.rollout.steps is None else Rollout
