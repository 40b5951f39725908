"""Linear layers, plain or noisy.

Weights and biases start uniform in ±1/sqrt(fan-in), as in the papers and in PyTorch's own layers.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

Noise = Mapping[nn.Module, Tensor]  # By layer, the noise of its inputs and then of its outputs.


class Linear(nn.Module):
    """A linear layer whose `biases` repeat across its outputs. With `noise`, it is a factorised noisy one."""

    stays_fp32 = False

    def __init__(self, inputs: int, outputs: int, biases: int, noise: float | None) -> None:
        super().__init__()
        bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(outputs, inputs).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(biases).uniform_(-bound, bound)) if biases else None
        self.noisy = noise is not None
        if noise is not None:
            self.weight_sigma = nn.Parameter(torch.full((outputs, inputs), noise * bound))
            self.bias_sigma = nn.Parameter(torch.full((outputs,), noise * bound))

    def forward(self, x: Tensor, acting: bool, noise: Noise | None = None) -> Tensor:
        outputs = len(self.weight)
        bias: Tensor | None = self.bias
        if bias is not None and len(bias) < outputs:
            bias = bias.repeat(outputs // len(bias))
        if not self.noisy:
            return linear(x, self.weight, bias)
        noise = noise or draw_noise([self], x, acting)
        noise_in, noise_out = noise[self].split([x.shape[-1], outputs], -1)
        if acting:  # Each row has its own W, so μ and σ are applied one after the other.
            perturbation = linear(x * noise_in, self.weight_sigma, self.bias_sigma)
            return linear(x, self.weight, bias).addcmul(noise_out, perturbation)
        perturb: Callable[..., Tensor] = _Perturbed.apply if torch.is_grad_enabled() else torch.addcmul
        weight = perturb(self.weight, self.weight_sigma, noise_out.outer(noise_in))
        if bias is None:
            return linear(x, weight, self.bias_sigma * noise_out)
        return linear(x, weight, perturb(bias, self.bias_sigma, noise_out))


class _Perturbed(torch.autograd.Function):
    """μ + σ ⊙ ε. `addcmul`'s own gradient would make one more pass, to multiply ε by 1."""

    generate_vmap_rule = True

    @staticmethod
    def forward(mean: Tensor, sigma: Tensor, noise: Tensor) -> Tensor:
        return mean.addcmul(sigma, noise)

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        context.save_for_backward(inputs[2])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        return gradient, gradient * context.saved_tensors[0], None


def draw_noise(linears: list[Linear], x: Tensor, acting: bool) -> Noise:
    """Fortunato et al. 2018: W = μ + σ ⊙ f(ε_out) f(ε_in)ᵀ with f(ε) = sign(ε) √|ε|, drawn at every call.

    One draw serves all of a head's layers. A batch shares it, as in Rainbow, unless it is `acting`: then
    each row has its own, so that environments explore apart. Double Q's choice of action counts as acting.
    """
    if not (layers := [layer for layer in linears if layer.noisy]):
        return {}
    rows = (x.shape[0],) + (1,) * (x.dim() - 2) if acting else ()
    sizes = [sum(layer.weight.shape) for layer in layers]
    noise = torch.randn(*rows, sum(sizes), dtype=x.dtype, device=x.device)
    return dict(zip(layers, noise.abs().sqrt_().copysign_(noise).split(sizes, -1), strict=True))


def linear_layers(module: nn.Module) -> list[Linear]:
    return [layer for layer in module.modules() if isinstance(layer, Linear)]


@contextmanager
def without_noise(network: nn.Module) -> Iterator[None]:
    layers = [layer for layer in linear_layers(network) if layer.noisy]
    for layer in layers:
        layer.noisy = False
    try:
        yield
    finally:
        for layer in layers:
            layer.noisy = True
