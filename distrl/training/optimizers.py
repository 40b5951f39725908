"""The papers' optimisers, on one flat vector of weights. All their state is tensors, updated in place."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from distrl.configs.schema import OptimizerConfig
from distrl.system.state import TensorState


class Optimizer(TensorState, ABC):
    """`lr`, if given, is a scheduled rate. Weight decay acts on the first `decayed` weights."""

    def __init__(
        self,
        weights: Tensor,
        config: OptimizerConfig,
        lr: Tensor | None = None,
        decayed: int = 0,
        dtype: torch.dtype | None = None,
    ) -> None:
        self.weights = weights
        self.rounded = weights.to(dtype or weights.dtype)  # The network computes with these.
        self._config = config
        self._lr = config.lr if lr is None else lr
        self._decayed = decayed
        self._state = self._first_state()

    def step(self, gradient: Tensor) -> None:
        """Clips, descends and rounds, which compile to one pass. It may scale `gradient` in place."""
        if self._config.weight_decay:
            self.weights[: self._decayed].mul_(1 - self._lr * self._config.weight_decay)
        self._descend(gradient, **self._state)
        if self.rounded.dtype != self.weights.dtype:
            self.rounded.copy_(self.weights)

    def restart(self, where: Tensor | None = None) -> None:
        """With a mask over the weights, only their averages start again, and the count of steps goes on."""
        for name, first in self._first_state().items():
            if where is None:
                self._state[name].copy_(first)
            elif first.dim():
                torch.where(where, first, self._state[name], out=self._state[name])

    def zero_negligible_averages(self) -> None:
        """A dead unit's averages decay to subnormal floats and stay there, which slows Intel's processors."""
        negligible = min(1e-15, 1e-7 * self._config.eps)  # Lost beside ε, yet its square is a normal float.
        for name, size in (("mean", negligible), ("mean_square", negligible**2)):
            if name in self._state:
                self._state[name].masked_fill_(self._state[name].abs() < size, 0)

    def state_dict(self) -> dict[str, Any]:
        return dict(self._state)

    def _first_state(self) -> dict[str, Tensor]:
        return {}

    @abstractmethod
    def _descend(self, gradient: Tensor, *arguments: Any, **state: Any) -> None:
        """Clips the gradient too, by `_clipped` or `_excess`."""

    def _excess(self, gradient: Tensor) -> Tensor | None:
        """The divisor that brings the gradient within `max_grad_norm`."""
        if self._config.max_grad_norm is None:
            return None
        # `renorm_` would be one operation, but takes four times as long on two CPU threads.
        return (gradient.dot(gradient).sqrt() / self._config.max_grad_norm).clamp(min=1).float()

    def _clipped(self, gradient: Tensor) -> Tensor:
        excess = self._excess(gradient)
        return gradient if excess is None else gradient.div_(excess)

    def _against(self, gradient: Tensor) -> tuple[Tensor, float]:
        """Two factors of −lr × gradient. A constant rate costs no pass over the gradient."""
        return (gradient.mul_(self._lr), -1) if isinstance(self._lr, Tensor) else (gradient, -self._lr)


class SGD(Optimizer):
    def _descend(self, gradient: Tensor) -> None:
        gradient, factor = self._against(self._clipped(gradient))
        self.weights.add_(gradient, alpha=factor)


class Adam(Optimizer):
    def _first_state(self) -> dict[str, Tensor]:
        mean, mean_square = torch.zeros_like(self.weights), torch.zeros_like(self.weights)
        return {"mean": mean, "mean_square": mean_square, "steps": self.weights.new_zeros(())}

    def _descend(self, gradient: Tensor, mean: Tensor, mean_square: Tensor, steps: Tensor) -> None:
        self._adapt(gradient, mean, mean_square, steps, self._lr)

    def _adapt(self, *arguments: Any) -> None:
        # On a GPU, PyTorch's fused kernel gives one long vector to only a fifth of the card.
        is_fused = self.weights.is_cpu and not torch.compiler.is_compiling()
        (self._fused_step if is_fused else self._plain_step)(*arguments)

    def _plain_step(
        self, gradient: Tensor, mean: Tensor, mean_square: Tensor, steps: Tensor, lr: Tensor | float
    ) -> None:
        """The step is lr · m̂ / (√v̂ + ε), with m̂ = m / (1 − β₁ᵗ) and v̂ = v / (1 − β₂ᵗ)."""
        gradient, beta1, beta2 = self._clipped(gradient), self._config.beta1, self._config.beta2
        steps += 1
        mean.lerp_(gradient, 1 - beta1)
        mean_square.mul_(beta2).addcmul_(gradient, gradient, value=1 - beta2)
        root = (mean_square / (1 - beta2**steps)).sqrt_().add_(self._config.eps)
        self.weights.addcmul_(mean / root, lr / (1 - beta1**steps), value=-1)

    def _fused_step(
        self, gradient: Tensor, mean: Tensor, mean_square: Tensor, steps: Tensor, lr: Tensor | float
    ) -> None:
        adam(
            params=[self.weights],
            grads=[gradient],
            exp_avgs=[mean],
            exp_avg_sqs=[mean_square],
            max_exp_avg_sqs=[],
            state_steps=[steps],
            lr=lr,
            beta1=self._config.beta1,
            beta2=self._config.beta2,
            eps=self._config.eps,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
            grad_scale=self._excess(gradient),
            fused=True,
            capturable=True,
        )


class RAdam(Adam):
    """PyTorch's form of Liu et al. 2020. Its own cannot be captured on a CPU, as it branches on the step.

    With ρ the length of the squares' average, the step is lr · m̂ while ρ ≤ 5, and afterwards
    lr · m̂ · r(ρ) √(1 − β₂ᵗ) / (√v + ε).
    """

    def _descend(self, gradient: Tensor, mean: Tensor, mean_square: Tensor, steps: Tensor) -> None:
        beta1, beta2 = self._config.beta1, self._config.beta2
        time, longest = steps.add_(1).double(), 2 / (1 - beta2) - 1
        left = beta2**time
        length = longest - 2 * time * left / (1 - left)
        rectifier = (length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length)
        step = self._lr / (1 - beta1**time)
        adaptive = torch.where(length > 5, step * (rectifier * (1 - left)).sqrt(), 0)
        # After endless steps Adam corrects no bias, which leaves lr · m / (√v + ε).
        self._adapt(gradient, mean, mean_square, torch.full_like(steps, 1e30), adaptive.float())
        self.weights.addcmul_(mean, torch.where(length > 5, 0, step).float(), value=-1)


class CenteredRMSProp(Optimizer):
    """DQN's step, lr·g / sqrt(E[g²] − E[g]² + ε). `torch.optim.RMSprop` adds ε outside the root instead.

    The variance v = E[g²] − E[g]² is tracked directly, as v ← ρ(v + (1 − ρ)(g − E[g])²) with the old mean.
    That is the same number, but rounding cannot make it negative.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._scratch = torch.empty_like(self.weights)
        self._eps = self.weights.new_full((), self._config.eps)

    def _first_state(self) -> dict[str, Tensor]:
        variance_and_eps = torch.full_like(self.weights, self._config.eps)
        return {"mean": torch.zeros_like(self.weights), "variance_and_eps": variance_and_eps}

    def _descend(self, gradient: Tensor, mean: Tensor, variance_and_eps: Tensor) -> None:
        gradient, decay = self._clipped(gradient), self._config.decay
        scratch = (
            None if torch.compiler.is_compiling() else self._scratch
        )  # A fused pass stores nothing there.
        deviation = torch.sub(gradient, mean, out=scratch)
        mean.add_(deviation, alpha=1 - decay)
        variance_and_eps.lerp_(
            torch.addcmul(self._eps, deviation, deviation, value=decay, out=scratch), 1 - decay
        )
        gradient, factor = self._against(gradient)
        self.weights.addcmul_(gradient, torch.rsqrt(variance_and_eps, out=scratch), value=factor)


OPTIMIZERS: dict[str, type[Optimizer]] = {
    "sgd": SGD,
    "adam": Adam,
    "radam": RAdam,
    "rmsprop": CenteredRMSProp,
}
