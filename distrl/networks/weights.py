"""The online and target networks, and the fp32 masters behind them."""

import copy
from collections.abc import Container, Mapping
from typing import Any

import torch
from torch import Tensor

from distrl.networks.network import Network
from distrl.state import copy_each, copy_into


class Weights:
    """In fp32 `online` and `target` are their masters. In bf16 they are rounded copies, to be refreshed.

    All are in evaluation mode but `fitted`, which is the online network as the loss sees it.
    """

    def __init__(self, network: Network, dtype: torch.dtype, device: torch.device) -> None:
        self.master = network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self.target_master = copy.deepcopy(network).requires_grad_(False)
        self.online, self.target = (
            master if dtype == torch.float32 else master.in_precision(dtype)
            for master in (self.master, self.target_master)
        )
        self.fitted = self.online.in_training_mode()
        self._rounding_online = _unshared(self.online, self.master)
        self._rounding_target = _unshared(self.target, self.target_master)
        self._to_target = _unshared(self.target_master, self.master)
        self._buffers_to_target = _unshared(self.target_master, self.master, dict(network.named_parameters()))

    def refresh_online(self) -> None:
        copy_each(*self._rounding_online)

    def refresh_target(self) -> None:
        copy_each(*self._rounding_target)

    def copy_to_target(self) -> None:
        copy_each(*self._to_target)
        self.refresh_target()

    def move_target(self, rate: float) -> None:
        torch._foreach_lerp_(list(self.target_master.parameters()), list(self.master.parameters()), rate)
        copy_each(*self._buffers_to_target)
        self.refresh_target()

    def model(self) -> dict[str, Tensor]:
        """The online network's state dict, in fp32 on the CPU."""
        return portable(self.master.state_dict())

    def state_dict(self) -> dict[str, Any]:
        return {"online": dict(self.master.state_dict()), "target": dict(self.target_master.state_dict())}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        copy_into(self.state_dict(), state)
        self.refresh_online()
        self.refresh_target()


def portable(state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Copies that hold only their own numbers, and not the whole vector of which a weight is a view."""
    return {
        name: tensor.to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in state.items()
    }


def _unshared(
    copy: Network, original: Network, but: Container[str] = ()
) -> tuple[list[Tensor], list[Tensor]]:
    """The pairs of tensors that differ in memory. Buffers that are not state never change."""
    copies, originals = copy.state_dict(keep_vars=True), original.state_dict(keep_vars=True)
    names = [name for name in copies if copies[name] is not originals[name] and name not in but]
    return [copies[name] for name in names], [originals[name] for name in names]
