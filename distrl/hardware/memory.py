"""Whether a run fits in memory."""

import gc

import torch
from gymnasium.spaces import Box

from distrl.configs.schema import Config
from distrl.errors import DistrlError
from distrl.machine import available_memory
from distrl.replay import replay_bytes

_MEMORY_BESIDE_REPLAY = 500_000_000


def check_replay_fits(config: Config, frame_space: Box) -> None:
    gc.collect()  # An earlier run in this process may still hold its replay.
    if config.device == "cpu":
        free = available_memory()
    else:
        torch.cuda.empty_cache()
        free = torch.cuda.mem_get_info(config.device)[0]
    needed, free = replay_bytes(config.replay.capacity, frame_space), max(free - _MEMORY_BESIDE_REPLAY, 0)
    if needed > free:
        raise DistrlError(
            f"the replay needs {needed / 1e9:.1f} GB and {config.device} has {free / 1e9:.1f} GB to spare: "
            f"lower replay.capacity to {free // replay_bytes(1, frame_space):,} or less"
        )
