"""The protocol by which components are saved and restored."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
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


class Held(dict[str, Tensor]):
    """Tensors that pass from one graph to another. The first write, which is never captured, makes them."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self._device = device

    def write(self, tensors: Mapping[str, Tensor]) -> None:
        for name in tensors:
            if name not in self:
                self[name] = torch.empty_like(tensors[name], device=self._device)
        copy_each([self[name] for name in tensors], list(tensors.values()))


@torch.no_grad()
def copy_into(live: Mapping[str, Any], saved: Mapping[str, Any]) -> None:
    if live.keys() != saved.keys():
        raise ValueError(f"the saved state has {sorted(saved)}, not {sorted(live)}")
    for name, target in live.items():
        if not isinstance(target, Tensor):
            copy_into(target, saved[name])
        elif target.shape == saved[name].shape:
            if 0 not in target.stride() or not torch.equal(target.cpu(), saved[name].cpu()):
                target.copy_(saved[name])  # An expanded constant cannot be written, and need not be.
        else:
            raise ValueError(
                f"the saved {name} has shape {list(saved[name].shape)}, not {list(target.shape)}"
            )


@torch.no_grad()
def copy_each(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    """On a GPU, one kernel for each pair of dtypes."""
    pairs: dict[object, tuple[list[Tensor], list[Tensor]]] = defaultdict(lambda: ([], []))
    for target, source in zip(targets, sources, strict=True):
        alike = pairs[target.dtype, source.dtype]
        alike[0].append(target)
        alike[1].append(source)
    for alike in pairs.values():
        torch._foreach_copy_(*alike)
