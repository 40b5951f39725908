"""The replay buffer. Adding and sampling have static shapes and never wait for the device."""

from distrl.replay.buffer import Replay, Transitions, replay_bytes

__all__ = ["Replay", "Transitions", "replay_bytes"]
