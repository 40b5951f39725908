"""The protocol by which components are saved and restored."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Generic, Protocol, TypeVar

import torch
from torch import Tensor

T = TypeVar("T")


class Stateful(Protocol):
    """A component loads its state strictly and in place, since CUDA graphs keep the addresses they saw."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: Mapping[str, Any]) -> None: ...


class TensorState:
    """A `Stateful` whose `state_dict` holds only its live tensors, in nested dicts."""

    def state_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        copy_into(self.state_dict(), state)


class Held(Generic[T]):
    """Holds a named tuple of tensors at fixed addresses, so that one CUDA graph can pass it to another."""

    value: T

    def __init__(self, rows: int, device: torch.device) -> None:
        self._rows, self._device = rows, device
        self._tensors: list[Tensor] = []

    def write(self, value: T, first_row: int = 0) -> None:
        """Writes the rows of `value`, which may be only some of those that are held."""
        if not self._tensors:  # The first write is never captured.
            self.value = mapped(
                lambda one: one.new_empty((self._rows, *one.shape[1:]), device=self._device), value
            )
            self._tensors = _tensors_in(self.value)
        parts = _tensors_in(value)
        copy_each([whole.narrow(0, first_row, len(parts[0])) for whole in self._tensors], parts)


def mapped(function: Callable[[Tensor], Tensor], tree: Any) -> Any:
    """Applies `function` to the tensors of nested named tuples and dicts, except those that are empty."""
    if isinstance(tree, Tensor):
        return function(tree) if tree.numel() else tree
    if isinstance(tree, tuple):
        return type(tree)(*[mapped(function, part) for part in tree])
    return {name: mapped(function, part) for name, part in tree.items()}


def _tensors_in(tree: Any) -> list[Tensor]:
    if isinstance(tree, Tensor):
        return [tree] if tree.numel() else []
    return [one for part in (tree if isinstance(tree, tuple) else tree.values()) for one in _tensors_in(part)]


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


@contextmanager
def in_any_order() -> Iterator[None]:
    """Marks indexed writes whose order cannot matter. To be repeatable, a GPU would otherwise sort them."""
    mode = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode(0)
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)


@torch.no_grad()
def copy_each(targets: Sequence[Tensor], sources: Sequence[Tensor]) -> None:
    """Copies each source into its target. On a GPU, that takes one kernel for each pair of dtypes."""
    pairs: dict[object, tuple[list[Tensor], list[Tensor]]] = defaultdict(lambda: ([], []))
    for target, source in zip(targets, sources, strict=True):
        alike = pairs[target.dtype, source.dtype]
        alike[0].append(target)
        alike[1].append(source)
    for alike in pairs.values():
        torch._foreach_copy_(*alike)
