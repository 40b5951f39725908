"""Each extension has a module. It takes part in an update beyond an agent's three functions."""

from distrl.agents.base import Bootstrap
from distrl.extensions.anneal import Anneal
from distrl.extensions.augmentation import Augmentation
from distrl.extensions.base import Choice, Context, Extension, Update
from distrl.extensions.fraction_loss import FractionLoss
from distrl.extensions.moving_target import MovingTarget
from distrl.extensions.munchausen import Munchausen, SharedNoiseMunchausen
from distrl.extensions.priorities import DivergencePriorities, ErrorPriorities
from distrl.extensions.resets import Resets
from distrl.extensions.self_prediction import SelfPrediction
from distrl.replay import Batch

__all__ = [
    "Anneal",
    "Augmentation",
    "Batch",
    "Bootstrap",
    "Choice",
    "Context",
    "DivergencePriorities",
    "ErrorPriorities",
    "Extension",
    "FractionLoss",
    "MovingTarget",
    "Munchausen",
    "Resets",
    "SelfPrediction",
    "SharedNoiseMunchausen",
    "Update",
]
