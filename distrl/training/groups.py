"""The trained parameters, in groups that each have an optimiser."""

import math
from collections.abc import Mapping
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from distrl.configs.checks import own_optimizers
from distrl.configs.schema import OptimizerConfig
from distrl.errors import DistrlError, RunFailed
from distrl.extensions import Context
from distrl.system.state import copy_each, copy_into
from distrl.training.build import DTYPES
from distrl.training.compiling import compiled
from distrl.training.optimizers import OPTIMIZERS, Optimizer

_ALIGNMENT = 256  # In bytes. cuDNN and cuBLAS read 16 bytes at a time, and can crash on a misaligned weight.


class ParameterGroups:
    """An extension with an `optimizer` section has a group of its own. The rest are the network's group.

    A group's weights are views of one flat vector, so clipping and a step are single passes. Zeros lie
    between the weights to align them, and the saved state leaves those out.
    """

    def __init__(self, context: Context, scheduled_lr: Tensor | None) -> None:
        self.optimizers: dict[str, Optimizer] = {}
        self._spans: dict[str, list[slice]] = {}  # By group, where each weight lies in the flat vector.
        self.gradients: dict[Tensor, Tensor] = {}  # By weight, its part of a flat gradient.
        self.rounded: dict[Tensor, Tensor] = {}  # By weight, its copy in the run's precision.
        self._flat_gradients: list[Tensor] = []
        self._dtype = DTYPES[context.config.precision]
        self._step = compiled(Optimizer.step, context.config)
        self._places: dict[Tensor, tuple[Optimizer, slice]] = {}  # By weight, in the order of the gradients.

        extensions, config = context.extensions, context.config
        own = {name: list(extensions[name].trained_parameters()) for name in own_optimizers(config)}
        taken = {weight for group in own.values() for weight in group}
        every = torch.nn.ModuleList([context.weights.online, *extensions.values()]).parameters()
        rest = [weight for weight in every if weight not in taken]
        self._add("network", rest, config.optimizer, scheduled_lr)
        for name, settings in own_optimizers(config).items():
            self._add(f"extensions.{name}", own[name], settings)

    def descend(self, losses: Tensor, loss_weights: Tensor) -> None:
        """Takes one gradient step on Σ loss_weights × losses."""
        gradients = torch.autograd.grad(losses, list(self._places), loss_weights, materialize_grads=True)
        copy_each(list(self.gradients.values()), gradients)
        self.step()

    @torch.no_grad()
    def step(self) -> None:
        for optimizer, gradient in zip(self.optimizers.values(), self._flat_gradients, strict=True):
            self._step(optimizer, gradient)

    def had_gradient(self) -> bool:
        return any(gradient.any() for gradient in self._flat_gradients)

    def clear(self, weight: Tensor | None, where: Tensor | None) -> None:
        if weight is None:
            for optimizer in self.optimizers.values():
                optimizer.restart()
            return
        if weight not in self._places:
            raise RunFailed("clear_optimizer_state needs a parameter that is trained, and not a part of one")
        optimizer, span = self._places[weight]
        cleared = torch.zeros_like(optimizer.weights, dtype=torch.bool)
        _views(cleared, [span], [weight])[0].copy_(True if where is None else where)  # type: ignore[arg-type]
        optimizer.restart(cleared)

    def zero_negligible_averages(self) -> None:
        for optimizer in self.optimizers.values():
            optimizer.zero_negligible_averages()

    def are_finite(self) -> bool:
        return all(optimizer.weights.isfinite().all() for optimizer in self.optimizers.values())

    def state_dict(self) -> dict[str, Any]:
        return {
            name: {
                key: torch.cat([flat[span] for span in self._spans[name]]) if flat.dim() else flat
                for key, flat in optimizer.state_dict().items()
            }
            for name, optimizer in self.optimizers.items()
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        unpadded = self.state_dict()
        copy_into(unpadded, state)
        for name, spans in self._spans.items():
            for key, flat in self.optimizers[name].state_dict().items():
                if flat.dim():
                    pieces = [flat[span] for span in spans]
                    copy_each(pieces, unpadded[name][key].split([len(piece) for piece in pieces]))

    def _add(self, name: str, group: list[Any], config: OptimizerConfig, lr: Tensor | None = None) -> None:
        group = [weight for weight in group if weight.requires_grad]
        if not group:
            raise DistrlError(f"the {name} optimizer is left with no parameter to train")
        if any(weight in self._places for weight in group):
            raise DistrlError(f"{name} would train a parameter that another extension's optimizer trains")
        if config.weight_decay:  # It spares biases, so those come last.
            group.sort(key=lambda weight: weight.dim() < 2)
        # A GPU's kernels read the rounded copy, whose elements may be smaller.
        unit = _ALIGNMENT // (torch.float32 if group[0].is_cpu else self._dtype).itemsize
        starts = [0, *accumulate(math.ceil(weight.numel() / unit) * unit for weight in group)]
        flat = group[0].new_zeros(starts[-1])
        spans = [slice(start, start + weight.numel()) for start, weight in zip(starts, group, strict=False)]
        for weight, view in zip(group, _views(flat, spans, group), strict=True):
            weight.data = view.copy_(weight.detach())
        decayed = starts[sum(weight.dim() >= 2 for weight in group)]
        self.optimizers[name] = OPTIMIZERS[config.name](flat, config, lr, decayed, self._dtype)
        self._spans[name] = spans
        self._flat_gradients.append(torch.zeros_like(flat))
        self.gradients.update(zip(group, _views(self._flat_gradients[-1], spans, group), strict=True))
        self.rounded.update(zip(group, _views(self.optimizers[name].rounded, spans, group), strict=True))
        self._places |= {one: (self.optimizers[name], span) for one, span in zip(group, spans, strict=True)}


def _views(flat: Tensor, spans: list[slice], weights: list[Tensor]) -> list[Tensor]:
    """Pieces of `flat` laid out as `weights` are, channels-last included."""
    return [
        flat[span].as_strided(weight.shape, weight.stride())
        for span, weight in zip(spans, weights, strict=True)
    ]
