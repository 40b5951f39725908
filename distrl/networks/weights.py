"""The online and target networks, which may compute in bf16 while their weights are kept in fp32."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from distrl.errors import RunFailed
from distrl.networks.network import Network, tensors_of
from distrl.system.state import copy_each, copy_into


class Weights:
    """There is one `online` and one `target` network in every precision, so hooks and references hold."""

    def __init__(self, network: Network, device: torch.device) -> None:
        self.online = network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self.target = copy.deepcopy(network).requires_grad_(False)
        self._is_editable = False
        self.compute_in(torch.float32)

    def compute_in(self, dtype: torch.dtype, rounded: Mapping[Tensor, Tensor] = {}) -> None:
        """Takes the networks' present memory for the masters, so it must follow whatever moves that.

        `rounded` has copies of the trained weights, which the optimisers keep up to date.
        """
        self._online, self._target = _Masters(self.online, dtype, rounded), _Masters(self.target, dtype, {})
        self._modes = [vars(module) for module in self.online.train().modules() if module.training]
        self.online.eval()

    @contextmanager
    def in_training_mode(self) -> Iterator[None]:
        self._set_training(True)
        try:
            yield
        finally:
            self._set_training(False)

    @contextmanager
    def editable(self) -> Iterator[None]:
        """Meanwhile both networks hold their fp32 masters, so whatever is written to them lasts."""
        if self._is_editable:
            yield
            return
        self._is_editable = True
        try:
            with self._online.exposed(), self._target.exposed():
                yield
        finally:
            self._is_editable = False

    def refresh_buffers(self) -> None:
        """Undoes whatever a forward pass wrote to a rounded buffer, which no checkpoint would hold."""
        copy_each(*self._online.rounded_buffers)

    def sync_target(self) -> None:
        copy_each(list(self._target.state.values()), list(self._online.state.values()))
        self._target.refresh()

    def move_target(self, rate: float) -> None:
        torch._foreach_lerp_(self._target.parameters, self._online.parameters, rate)
        copy_each(self._target.buffers, self._online.buffers)
        self._target.refresh()

    def state_dict(self) -> dict[str, Any]:
        return {"online": dict(self._online.state), "target": dict(self._target.state)}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        copy_into(self.state_dict(), state)
        self._online.refresh()
        self._target.refresh()

    def _set_training(self, training: bool) -> None:
        for attributes in self._modes:  # `Module.train` would take ten times as long, at every update.
            attributes["training"] = training


class _Masters:
    """A network's fp32 tensors. The network holds rounded copies, which is faster than casting them.

    The tensors of a module with `stays_fp32` are never rounded.
    """

    def __init__(self, network: Network, dtype: torch.dtype, given: Mapping[Tensor, Tensor]) -> None:
        self._network, self._dtype = network, dtype
        modules = [module for module in network.modules() if getattr(module, "stays_fp32", False)]
        exact = {tensor for module in modules for tensor in tensors_of(module)}
        self._masters = {tensor: tensor.data for tensor in tensors_of(network)}
        self._rounded = {
            tensor: given[tensor] if tensor in given else master.to(dtype)
            for tensor, master in self._masters.items()
            if dtype != torch.float32 and tensor.is_floating_point() and tensor not in exact
        }
        saved = network.state_dict(keep_vars=True)
        self.state = {name: self._masters[tensor] for name, tensor in saved.items()}
        self.parameters = [self._masters[weight] for weight in network.parameters()]
        self.buffers = [self.state[name] for name, _ in network.named_buffers() if name in saved]
        self._refreshed = self._pairs(saved.values())
        self.rounded_buffers = self._pairs(one for name, one in network.named_buffers() if name in saved)
        self._hold(self._rounded, dtype)

    def refresh(self) -> None:
        copy_each(*self._refreshed)

    @contextmanager
    def exposed(self) -> Iterator[None]:
        self._hold(self._masters, torch.float32)
        yield
        if set(tensors_of(self._network)) != self._masters.keys():
            raise RunFailed("an extension replaced a layer or a parameter: write to it in place, with copy_")
        for tensor, master in self._masters.items():
            if tensor.data_ptr() != master.data_ptr():  # That follows `weight.data = ...`.
                master.copy_(tensor.data)
        self.refresh()
        self._hold(self._masters | self._rounded, self._dtype)

    def _pairs(self, tensors: Iterable[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """Returns the rounded copies of those that have one, and their masters."""
        rounded = [tensor for tensor in tensors if tensor in self._rounded]
        return [self._rounded[one] for one in rounded], [self._masters[one] for one in rounded]

    def _hold(self, contents: Mapping[Tensor, Tensor], dtype: torch.dtype) -> None:
        self._network.dtype = dtype
        for tensor, content in contents.items():
            tensor.data = content
