"""SPR (Schwarzer et al. 2021): from an observation's features and the actions, predict later features."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize

from distrl.errors import require
from distrl.extensions.base import Context, Extension, Update, needs
from distrl.networks import Network
from distrl.networks.heads import first_layers, start_as_xavier
from distrl.networks.network import rescaled
from distrl.networks.torsos import flatten


class SelfPrediction(Extension):
    """loss = weight × the mean over the steps of ‖predicted − actual‖², between unit vectors."""

    def __init__(
        self, context: Context, steps: int, weight: float, batch_norm: bool, xavier: bool = False
    ) -> None:
        super().__init__(context)
        require(1 <= steps <= 100, f"steps must be from 1 to 100, not {steps}")
        require(weight >= 0, f"weight must be at least 0, not {weight}")
        network = context.weights.online
        needs(hasattr(network.torso, "map_shape"), "it needs a convolutional encoder, such as network=nature")
        needs(bool(first_layers(network.head)), "it projects through a hidden layer: set network.hidden")
        self.later_steps = steps
        self.weight = weight
        self.map_shape: tuple[int, int, int] = network.torso.map_shape
        channels, width = self.map_shape[-1], sum(len(layer.weight) for layer in first_layers(network.head))
        self.transition = nn.Sequential(
            nn.Conv2d(channels + context.num_actions, channels, 3, padding=1),
            nn.ReLU(),
            nn.BatchNorm2d(channels, track_running_stats=False) if batch_norm else nn.Identity(),
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.ReLU(),
        )
        self.predictor = nn.Linear(width, width)
        for layer in self.modules() if xavier else ():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                start_as_xavier(layer)

    def losses(self, update: Update) -> dict[str, Tensor]:
        batch, target = update.batch, self.context.weights.target
        imagined = [update.features.to(self.predictor.weight.dtype)]
        for action in batch.later_actions.unbind(1):
            imagined.append(self._step(imagined[-1], action))
        predicted = self.predictor(self._project(update.network, torch.stack(imagined[1:], 1)))
        with torch.no_grad():
            actual = self._project(target, target.features(batch.later_observations.flatten(0, 1)))
        distances = (normalize(predicted, dim=-1) - normalize(actual, dim=-1).view_as(predicted)).square()
        return {"loss": self.weight * (distances.sum(-1) * batch.later_valid).mean(1)}

    def _step(self, features: Tensor, action: Tensor) -> Tensor:
        """[B, F], [B] -> [B, F]"""
        state = features.unflatten(1, self.map_shape)
        chosen = action[:, None] == torch.arange(self.context.num_actions, device=action.device)
        planes = chosen.to(state.dtype)[:, None, None].expand(*state.shape[:3], -1)
        return rescaled(flatten(self.transition(torch.cat([state, planes], -1).permute(0, 3, 1, 2))))

    def _project(self, network: Network, features: Tensor) -> Tensor:
        """Projects through the head's first layer (of both streams, if dueling), without noise or ReLU."""
        layers = first_layers(network.head)
        outputs = [linear(features.to(layer.weight.dtype), layer.weight, layer.bias) for layer in layers]
        return torch.cat(outputs, -1).to(self.predictor.weight.dtype)
