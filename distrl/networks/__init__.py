"""Torsos and heads: observations -> statistics [B, A, K]."""

from distrl.networks.hadamax import Hadamax
from distrl.networks.impala import Impala
from distrl.networks.nature import Nature
from distrl.networks.network import Network
from distrl.networks.torsos import MLP, Fourier

__all__ = ["MLP", "Fourier", "Hadamax", "Impala", "Nature", "Network"]
