"""One module an extension: whatever takes part in an update beyond an agent's three functions."""

from distrl.extensions.anneal import Anneal
from distrl.extensions.augmentation import Augmentation
from distrl.extensions.base import Batch, Context, Extension, Update
from distrl.extensions.error_priorities import ErrorPriorities
from distrl.extensions.fraction_loss import FractionLoss
from distrl.extensions.moving_target import MovingTarget
from distrl.extensions.munchausen import Munchausen
from distrl.extensions.resets import Resets
from distrl.extensions.self_prediction import SelfPrediction

__all__ = [
    "Anneal",
    "Augmentation",
    "Batch",
    "Context",
    "ErrorPriorities",
    "Extension",
    "FractionLoss",
    "MovingTarget",
    "Munchausen",
    "Resets",
    "SelfPrediction",
    "Update",
]
