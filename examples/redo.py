"""ReDo (Sokar et al. 2023): recycle the neurons that have gone dormant."""

from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn

from distrl.extensions import Context, Extension


class ReDo(Extension):
    def __init__(self, context: Context, every_updates: int, threshold: float) -> None:
        super().__init__(context)
        self.every_updates, self.threshold = every_updates, threshold
        self.layers = [layer for layer in context.weights.online.modules() if hasattr(layer, "weight")]
        network, pairs = context.config.network, pairwise(self.layers)
        is_plain = not (network.dueling or network.noisy or network.layer_norm)
        is_plain &= network.torso["_target_"].endswith(("Nature", "MLP"))
        if not is_plain or any(after.weight.shape[1] % len(layer.weight) for layer, after in pairs):
            raise ValueError("it needs a plain chain of layers, such as DQN's")
        for index, layer in enumerate(self.layers[:-1]):
            self.register_buffer(f"activity{index}", torch.ones(len(layer.weight)))
            layer.register_forward_hook(partial(self.measure, f"activity{index}"))

    def measure(self, name: str, layer: nn.Module, inputs: object, output: Tensor) -> None:
        if layer.training:  # Only the loss runs in training mode, and acting must change nothing.
            by_neuron = output.detach().float().relu().transpose(0, 1).flatten(1)
            self.get_buffer(name).copy_(by_neuron.mean(1))

    def before_update(self, updates: int) -> None:
        if updates == 0 or updates % self.every_updates:
            return
        masks = [activity <= self.threshold * activity.mean() for activity in self.buffers()]
        self.context.log("redo/dormant", torch.cat(masks))
        for layer, dormant in zip(self.layers, masks, strict=False):
            bound = layer.weight[0].numel() ** -0.5
            for weight in (layer.weight, layer.bias):
                self.replace(weight, 0, dormant, torch.empty_like(weight).uniform_(-bound, bound))
        for after, dormant in zip(self.layers[1:], masks, strict=True):
            # A flattened image has each position's channels side by side.
            inputs = dormant.repeat(after.weight.shape[1] // len(dormant))
            self.replace(after.weight, 1, inputs, torch.zeros_like(after.weight))

    def replace(self, weight: Tensor, axis: int, chosen: Tensor, fresh: Tensor) -> None:
        where = chosen.view(-1, *[1] * (weight.dim() - axis - 1))
        weight.copy_(torch.where(where, fresh, weight))
        self.context.clear_optimizer_state(weight, where)
