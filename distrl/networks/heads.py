"""Features [B, F] -> statistics [B, A, K]."""

from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor, nn

from distrl.configs.schema import NetworkConfig
from distrl.networks.linear import Linear, Noise, draw_noise, linear_layers
from distrl.networks.torsos import activation


class Stream(nn.Module):
    """Hidden layers, then a linear output: [..., F] -> [..., A, K]."""

    def __init__(self, features: int, actions: int, statistics: int, config: NetworkConfig) -> None:
        super().__init__()
        biases = {"separate": actions * statistics, "shared": statistics, "none": 0}[config.bias]
        self.hidden, self.activations = _hidden_layers(features, config)
        self.output = Linear([features, *config.hidden][-1], actions * statistics, biases, _noise(config))
        self.output.stays_fp32 = True  # Action values differ by less than bf16 resolves.
        self._linears = linear_layers(self)
        self.shape = (actions, statistics)
        if config.zero_output:
            for weights in (self.output.weight, self.output.bias):
                if weights is not None:
                    nn.init.zeros_(weights)

    def forward(self, x: Tensor, acting: bool, noise: Noise | None = None) -> Tensor:
        noise = draw_noise(self._linears, x, acting) if noise is None else noise
        for layer, activate in zip(self.hidden, self.activations, strict=True):
            x = activate(layer(x, acting, noise))
        return self.output(x.to(self.output.weight.dtype), acting, noise).unflatten(-1, self.shape)


class DuelingHead(nn.Module):
    """Wang et al. 2016: value + advantage − the advantage's mean over actions."""

    def __init__(self, features: int, actions: int, statistics: int, config: NetworkConfig) -> None:
        super().__init__()
        shared = config if config.shared_hidden else replace(config, hidden=[])
        self.hidden, self.activations = _hidden_layers(features, shared)
        if config.shared_hidden:
            features, config = [features, *config.hidden][-1], replace(config, hidden=[])
        self.value = Stream(features, 1, statistics, config)
        self.advantage = Stream(features, actions, statistics, config)
        self._linears = linear_layers(self)

    def forward(self, x: Tensor, acting: bool) -> Tensor:
        noise = draw_noise(self._linears, x, acting)
        for layer, activate in zip(self.hidden, self.activations, strict=True):
            x = activate(layer(x, acting, noise))
        advantage = self.advantage(x, acting, noise)
        return advantage + (self.value(x, acting, noise) - advantage.mean(-2, keepdim=True))


class _QuantileFunction(nn.Module):
    def __init__(self, features: int, head: nn.Module, cosines: int) -> None:
        super().__init__()
        self.embedding = nn.Linear(cosines, features)
        self.head = head

    def quantiles(self, x: Tensor, taus: Tensor, acting: bool) -> Tensor:
        """[B, F], [B, L] -> [B, A, L]"""
        frequencies = torch.pi * torch.arange(1, self.embedding.in_features + 1, device=x.device)
        embedded = self.embedding((taus[..., None] * frequencies).cos().to(x.dtype)).relu()
        return self.head(x[:, None] * embedded, acting)[..., 0].transpose(1, 2)


class ImplicitHead(_QuantileFunction):
    """IQN's head: [B, F] -> [B, A, 2L], the quantiles at L fresh levels and then those levels."""

    def __init__(self, features: int, head: nn.Module, cosines: int, levels: int, acting_levels: int) -> None:
        super().__init__(features, head, cosines)
        self.levels = levels
        self.acting_levels = acting_levels

    def forward(self, x: Tensor, acting: bool) -> Tensor:
        taus = torch.rand(x.shape[0], self.acting_levels if acting else self.levels, device=x.device)
        quantiles = self.quantiles(x, taus, acting)
        return torch.cat([quantiles, taus[:, None].expand_as(quantiles)], -1)


class FractionHead(_QuantileFunction):
    """FQF's head: [B, F] -> [B, A, 2L], the quantiles in the middles of L intervals and then their widths."""

    def __init__(self, features: int, head: nn.Module, cosines: int, fractions: int) -> None:
        super().__init__(features, head, cosines)
        self.proposal = Linear(features, fractions, fractions, None)
        self.proposal.stays_fp32 = True
        start_as_xavier(self.proposal, gain=0.01)  # Even widths at first; with a gain of 1 gradients explode.

    def widths(self, x: Tensor) -> Tensor:
        """[B, F] -> [B, L]. No gradient reaches the torso this way."""
        return self.proposal(x.detach().to(self.proposal.weight.dtype), False).softmax(-1)

    def forward(self, x: Tensor, acting: bool) -> Tensor:
        widths = self.widths(x).detach()
        quantiles = self.quantiles(x, widths.cumsum(-1) - widths / 2, acting)
        return torch.cat([quantiles, widths[:, None].expand_as(quantiles)], -1)


def first_layers(head: nn.Module) -> list[Linear]:
    """The hidden layers that the features enter: one, or one for each of two streams."""
    stacks = [module.hidden for module in head.modules() if isinstance(module, Stream | DuelingHead)]
    return [layer for stack in stacks for layer in stack[:1] if isinstance(layer, Linear)]


def start_as_xavier(layer: Linear | nn.Linear | nn.Conv2d, gain: float = 1.0) -> None:
    nn.init.xavier_uniform_(layer.weight, gain)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)


def _hidden_layers(features: int, config: NetworkConfig) -> tuple[nn.ModuleList, nn.ModuleList]:
    """The layers, and what follows each of them."""
    sizes = pairwise([features, *config.hidden])
    layers = nn.ModuleList(Linear(inputs, width, width, _noise(config)) for inputs, width in sizes)
    return layers, nn.ModuleList(activation(width, config.layer_norm, config.gelu) for width in config.hidden)


def _noise(config: NetworkConfig) -> float | None:
    return config.noisy_sigma if config.noisy else None
