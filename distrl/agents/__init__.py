"""Each agent has a module, and is three pure functions: `mean`, `impute` and `loss`."""

from distrl.agents.base import Agent
from distrl.agents.c51 import C51
from distrl.agents.dqn import DQN
from distrl.agents.er_dqn import ERDQN, NaiveERDQN
from distrl.agents.fqf import FQF
from distrl.agents.hl_gauss import HLGauss
from distrl.agents.iqn import IQN
from distrl.agents.munchausen import MunchausenDQN
from distrl.agents.qr_dqn import QRDQN
from distrl.agents.s51 import S51

__all__ = [
    "C51",
    "DQN",
    "ERDQN",
    "FQF",
    "IQN",
    "QRDQN",
    "S51",
    "Agent",
    "HLGauss",
    "MunchausenDQN",
    "NaiveERDQN",
]
