"""The papers' optimisers, on one flat vector of weights. All their state is tensors, updated in place."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from distrl.configs.schema import OptimizerConfig
from distrl.state import TensorState


class SGD(TensorState):
    def __init__(self, weights: Tensor, config: OptimizerConfig) -> None:
        self._weights = weights
        self._config = config
        self._negligible = min(1e-15, 1e-7 * config.eps)  # Lost beside ε, yet its square is a normal float.

    def step(self, gradient: Tensor) -> None:
        """May overwrite `gradient`."""
        if self._config.max_grad_norm is not None:
            gradient.mul_((self._config.max_grad_norm * gradient.dot(gradient).rsqrt()).clamp(max=1))
        self._descend(gradient)

    def zero_negligible_averages(self) -> None:
        """A dead unit's averages decay to subnormal floats and stay there, which slows Intel's processors."""

    def state_dict(self) -> dict[str, Any]:
        return {}

    def _descend(self, gradient: Tensor) -> None:
        self._weights.add_(gradient, alpha=-self._config.lr)


class Adam(SGD):
    def __init__(self, weights: Tensor, config: OptimizerConfig) -> None:
        super().__init__(weights, config)
        self._mean = torch.zeros_like(weights)
        self._mean_square = torch.zeros_like(weights)
        self._steps = weights.new_zeros(())

    def zero_negligible_averages(self) -> None:
        _zero_below(self._mean, self._negligible)
        _zero_below(self._mean_square, self._negligible**2)

    def state_dict(self) -> dict[str, Any]:
        return {"mean": self._mean, "mean_square": self._mean_square, "steps": self._steps}

    def _descend(self, gradient: Tensor) -> None:
        adam(
            params=[self._weights],
            grads=[gradient],
            exp_avgs=[self._mean],
            exp_avg_sqs=[self._mean_square],
            max_exp_avg_sqs=[],
            state_steps=[self._steps],
            lr=self._config.lr,
            beta1=self._config.beta1,
            beta2=self._config.beta2,
            eps=self._config.eps,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
            fused=True,
            capturable=True,
        )


class CenteredRMSProp(SGD):
    """DQN's step, lr·g / sqrt(E[g²] − E[g]² + ε). `torch.optim.RMSprop` adds ε outside the root instead.

    The variance v = E[g²] − E[g]² is tracked directly, as v ← ρ(v + (1 − ρ)(g − E[g])²) with the old mean.
    That is the same number, but rounding cannot make it negative.
    """

    def __init__(self, weights: Tensor, config: OptimizerConfig) -> None:
        super().__init__(weights, config)
        self._mean = torch.zeros_like(weights)
        self._variance_and_eps = torch.full_like(weights, config.eps)
        self._scratch = torch.empty_like(weights)

    def zero_negligible_averages(self) -> None:
        _zero_below(self._mean, self._negligible)

    def state_dict(self) -> dict[str, Any]:
        return {"mean": self._mean, "variance_and_eps": self._variance_and_eps}

    def _descend(self, gradient: Tensor) -> None:
        decay, scratch = self._config.decay, self._scratch
        deviation = torch.sub(gradient, self._mean, out=scratch)
        self._mean.add_(deviation, alpha=1 - decay)
        eps = gradient.new_full((), self._config.eps)
        self._variance_and_eps.lerp_(
            torch.addcmul(eps, deviation, deviation, value=decay, out=scratch), 1 - decay
        )
        self._weights.addcmul_(
            gradient, torch.rsqrt(self._variance_and_eps, out=scratch), value=-self._config.lr
        )


def _zero_below(values: Tensor, size: float) -> None:
    values.masked_fill_(values.abs() < size, 0)


OPTIMIZERS = {"sgd": SGD, "adam": Adam, "rmsprop": CenteredRMSProp}
