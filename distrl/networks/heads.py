"""Features [B, F] -> statistics [B, A, K].

Weights and biases start uniform in ±1/sqrt(fan-in), as in the papers and in PyTorch's own layers.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from distrl.configs.schema import NetworkConfig


class Linear(nn.Module):
    """A linear layer whose `biases` repeat across its outputs. With `noise`, it is a factorised noisy one."""

    def __init__(self, inputs: int, outputs: int, biases: int, noise: float | None) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(outputs, inputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(biases).uniform_(-bound, bound)) if biases else None
        self.noisy = noise is not None
        if noise is not None:
            self.weight_sigma = nn.Parameter(torch.full((outputs, inputs), noise * bound))
            self.bias_sigma = nn.Parameter(torch.full((outputs,), noise * bound))

    def forward(self, x: Tensor, acting: bool) -> Tensor:
        outputs, inputs = self.weight.shape
        bias: Tensor | None = self.bias
        if bias is not None and len(bias) < outputs:
            bias = bias.repeat(outputs // len(bias))
        y = linear(x, self.weight, bias)
        if not self.noisy:
            return y
        # Fortunato et al. 2018: W = μ + σ ⊙ f(ε_out) f(ε_in)ᵀ with f(ε) = sign(ε) √|ε|, drawn at every call.
        # An update's batch shares one draw, as in Rainbow; emulators must each explore with their own.
        rows = (len(x) if acting else 1,) + (1,) * (x.dim() - 2)
        noise = torch.randn(*rows, inputs + outputs, device=x.device)
        noise_in, noise_out = (noise.sign() * noise.abs().sqrt()).to(x.dtype).split([inputs, outputs], -1)
        return y + noise_out * linear(x * noise_in, self.weight_sigma, self.bias_sigma)


class Stream(nn.Module):
    """ReLU layers, then a linear output: [..., F] -> [..., A, K]."""

    def __init__(self, features: int, actions: int, statistics: int, config: NetworkConfig) -> None:
        super().__init__()
        widths = [features, *config.hidden]
        noise = config.noisy_sigma if config.noisy else None
        biases = {"separate": actions * statistics, "shared": statistics, "none": 0}[config.bias]
        self.hidden = nn.ModuleList(Linear(inputs, width, width, noise) for inputs, width in pairwise(widths))
        self.output = Linear(widths[-1], actions * statistics, biases, noise)
        self.shape = (actions, statistics)
        if config.zero_output:
            for weights in (self.output.weight, self.output.bias):
                if weights is not None:
                    nn.init.zeros_(weights)

    def forward(self, x: Tensor, acting: bool) -> Tensor:
        for layer in self.hidden:
            x = layer(x, acting).relu_()
        return self.output(x.to(self.output.weight.dtype), acting).unflatten(-1, self.shape)


class DuelingHead(nn.Module):
    """Wang et al. 2016: value + advantage − the advantage's mean over actions."""

    def __init__(self, features: int, actions: int, statistics: int, config: NetworkConfig) -> None:
        super().__init__()
        self.value = Stream(features, 1, statistics, config)
        self.advantage = Stream(features, actions, statistics, config)

    def forward(self, x: Tensor, acting: bool) -> Tensor:
        advantage = self.advantage(x, acting)
        return self.value(x, acting) + advantage - advantage.mean(-2, keepdim=True)


class ImplicitHead(nn.Module):
    """IQN's head: [B, F] -> [B, A, 2L], the quantiles at L fresh levels and then those levels."""

    def __init__(self, features: int, head: nn.Module, cosines: int, levels: int, acting_levels: int) -> None:
        super().__init__()
        self.embedding = nn.Linear(cosines, features)
        self.head = head
        self.levels = levels
        self.acting_levels = acting_levels

    def forward(self, x: Tensor, acting: bool) -> Tensor:
        taus = torch.rand(len(x), self.acting_levels if acting else self.levels, device=x.device)
        frequencies = torch.pi * torch.arange(1, self.embedding.in_features + 1, device=x.device)
        embedded = self.embedding((taus[..., None] * frequencies).cos().to(x.dtype)).relu_()
        quantiles = self.head(x[:, None] * embedded, acting)[..., 0].transpose(1, 2)
        return torch.cat([quantiles, taus[:, None].expand_as(quantiles)], -1)
