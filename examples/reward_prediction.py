"""An auxiliary loss: predict the action's reward from the torso's features."""

from torch import Tensor, nn

from distrl.extensions import Context, Extension, Update


class RewardPrediction(Extension):
    def __init__(self, context: Context, weight: float) -> None:
        super().__init__(context)
        self.weight = weight
        self.rewards = nn.Linear(context.num_features, context.num_actions)

    def losses(self, update: Update) -> dict[str, Tensor]:
        predicted = self.rewards(update.features.float()).gather(1, update.batch.action[:, None])[:, 0]
        return {"loss": self.weight * (predicted - update.batch.reward).square()}
