"""The online and target networks, and the fp32 master weights behind them."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from distrl.configs.schema import OptimizerConfig
from distrl.learning.optimizers import OPTIMIZERS
from distrl.networks import Network
from distrl.state import copy_into


class Weights:
    """The master weights are views of one flat vector, so clipping and a step are single passes.

    In bf16 the online network is a rounded copy of them, refreshed after each step. In fp32 it is the master.
    """

    def __init__(
        self, network: Network, config: OptimizerConfig, dtype: torch.dtype, device: torch.device
    ) -> None:
        self._master = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._masters = _trainable(network)
        self._flat = torch.empty(sum(weight.numel() for weight in self._masters), device=device)
        self._flat_gradient = torch.zeros_like(self._flat)
        self._gradients = _views(self._flat_gradient, self._masters)
        for weight, view in zip(self._masters, _views(self._flat, self._masters), strict=True):
            weight.data = view.copy_(weight.detach())
        self.optimizer = OPTIMIZERS[config.name](self._flat, config)
        self.online = network if dtype == torch.float32 else network.in_precision(dtype)
        self.target = network.in_precision(dtype).requires_grad_(False)
        self._onlines = _trainable(self.online)

    def descend(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self._onlines, materialize_grads=True)
        with torch.no_grad():
            _copy_each(self._gradients, list(gradients))
            self.optimizer.step(self._flat_gradient)
            self._refresh_online()

    def copy_to_target(self) -> None:
        copy_into(self.target.state_dict(), self.online.state_dict())

    def are_finite(self) -> bool:
        return bool(self._flat.isfinite().all())

    def model(self) -> dict[str, Tensor]:
        """The online network's state dict, in fp32 on the CPU."""
        return {
            name: tensor.to("cpu", memory_format=torch.contiguous_format, copy=True)
            for name, tensor in self._master.state_dict().items()
        }

    def state_dict(self) -> dict[str, Any]:
        return {
            "online": dict(self._master.state_dict()),
            "target": dict(self.target.state_dict()),
            "optimizer": self.optimizer.state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        copy_into(self.state_dict(), state)
        self._refresh_online()

    @torch.no_grad()
    def _refresh_online(self) -> None:
        if self.online is not self._master:
            _copy_each(self._onlines, self._masters)


def _trainable(network: Network) -> list[Tensor]:
    return [weight for weight in network.parameters() if weight.requires_grad]


def _views(flat: Tensor, weights: list[Tensor]) -> list[Tensor]:
    """Pieces of `flat` laid out as `weights` are, channels-last included."""
    pieces = flat.split([weight.numel() for weight in weights])
    return [
        piece.as_strided(weight.shape, weight.stride()) for piece, weight in zip(pieces, weights, strict=True)
    ]


def _copy_each(targets: list[Tensor], sources: list[Tensor]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)
