"""How FQF (Yang et al. 2019) learns its fractions: down the gradient of the 1-Wasserstein error."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from distrl.agents.base import of_action
from distrl.extensions.base import Context, Extension, Update, needs
from distrl.networks.heads import FractionHead


class FractionLoss(Extension):
    """∂W₁/∂τ_i = 2 F(τ_i) − F(m_i) − F(m_{i−1}), where F gives quantiles and m_i is an interval's middle."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        needs(isinstance(context.weights.online.head, FractionHead), "it needs agent=fqf")

    def trained_parameters(self) -> Iterator[nn.Parameter]:
        return self.context.weights.online.get_submodule("head.proposal").parameters()

    def losses(self, update: Update) -> dict[str, Tensor]:
        head = update.network.head
        assert isinstance(head, FractionHead)
        ends = head.widths(update.features).cumsum(-1)
        with torch.no_grad():
            # This is one call, so that a noisy head gives all the levels the same noise.
            levels = torch.cat([ends[:, :-1], ends - head.widths(update.features) / 2], -1)
            quantiles = of_action(head.quantiles(update.features, levels, False), update.batch.action)
            at_ends, at_middles = quantiles.split([ends.shape[1] - 1, ends.shape[1]], -1)
            gradient = 2 * at_ends - at_middles[:, 1:] - at_middles[:, :-1]
        return {"loss": (gradient * ends[:, :-1]).sum(-1)}
