"""Seeing, without a GPU, what a CUDA graph would freeze or fail on."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from distrl.networks.network import tensors_of


@contextmanager
def no_host_data() -> Iterator[None]:
    """Makes functions on meta tensors fail wherever a graph would need data from the host."""
    with _NoTensorsFromNumbers(), _OnlyMetaTensors():
        yield


class _OnlyMetaTensors(TorchDispatchMode):
    """Meta tensors mix silently with a CPU's, where a graph would fail or freeze the value."""

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        if any(isinstance(leaf, Tensor) and not leaf.is_meta for leaf in tree_leaves((args, kwargs, result))):
            raise RuntimeError(f"{operation} uses a tensor that is on the CPU")
        return result


class _NoTensorsFromNumbers(TorchFunctionMode):
    """Making a tensor from Python numbers copies them from the host, which meta tensors do not reveal."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        constructors = (torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor)
        if function in constructors and not isinstance(kwargs.get("data", args and args[-1]), Tensor):
            raise RuntimeError(f"{function.__name__}() copies from the host")
        if function in (Tensor.__getitem__, Tensor.__setitem__):
            indices = args[1] if isinstance(args[1], tuple) else args[1:2]
            if any(isinstance(index, list | np.ndarray) for index in indices):
                raise RuntimeError("indexing with a list copies it from the host")
            by_positions = any(isinstance(one, Tensor) and one.dtype != torch.bool for one in indices)
            if by_positions and function == Tensor.__setitem__ and not isinstance(args[2], Tensor):
                raise RuntimeError("x[indices] = number copies the number from the host: use index_fill_")
        return function(*args, **kwargs)


class Trace(TorchDispatchMode):
    """Each operation with its shapes and Python numbers, which is what a graph records."""

    def __init__(self) -> None:
        super().__init__()
        self.operations: list[tuple[Any, Any]] = []

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.operations.append((operation, _frozen([args, list((kwargs or {}).values())])))
        return operation(*args, **(kwargs or {}))


def first_change(functions: Iterable[Callable[[], object]], modules: dict[str, nn.Module]) -> str | None:
    """Calls the functions twice, and describes a difference that the replay of a graph would miss."""
    functions, traces = list(functions), []
    before = {name: _addresses(module) for name, module in modules.items()}
    for _ in range(2):
        with Trace() as trace:
            for function in functions:
                function()
        traces.append([*trace.operations, ("nothing", "more")])
    for name, module in modules.items():
        if before[name] != _addresses(module):
            return f"a buffer of {name} is another tensor after each call"
    for first, second in zip(*traces, strict=False):
        if first != second:
            return f"one call runs {first[0]} on {first[1]}, and the next {second[0]} on {second[1]}"
    return None


def _frozen(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_frozen(item) for item in value]
    return f"tensor{list(value.shape)}" if isinstance(value, Tensor) else repr(value)


def _addresses(module: nn.Module) -> list[int]:
    return [tensor.data_ptr() for tensor in tensors_of(module)]
