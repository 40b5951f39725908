"""The protocol by which components are saved and restored."""

from collections.abc import Mapping
from typing import Any, Protocol

import torch
from torch import Tensor


class Stateful(Protocol):
    """Loading is strict, and copies in place: a CUDA graph keeps the addresses that it captured."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: Mapping[str, Any]) -> None: ...


class TensorState:
    """A `Stateful` whose `state_dict` holds only its live tensors, in nested dicts."""

    def state_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        copy_into(self.state_dict(), state)


@torch.no_grad()
def copy_into(live: Mapping[str, Any], saved: Mapping[str, Any]) -> None:
    if live.keys() != saved.keys():
        raise ValueError(f"the saved state has {sorted(saved)}, not {sorted(live)}")
    for name, target in live.items():
        if not isinstance(target, Tensor):
            copy_into(target, saved[name])
        elif target.shape == saved[name].shape:
            target.copy_(saved[name])
        else:
            raise ValueError(
                f"the saved {name} has shape {list(saved[name].shape)}, not {list(target.shape)}"
            )
