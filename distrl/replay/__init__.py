"""The replay buffer. Adding and sampling have static shapes and never wait for the device."""

from distrl.replay.buffer import Replay, Transitions
from distrl.replay.frames import Frames
from distrl.replay.sizes import replay_bytes

__all__ = ["Frames", "Replay", "Transitions", "replay_bytes"]
