"""Torsos and heads: observations -> statistics [B, A, K]."""

from distrl.networks.network import Network
from distrl.networks.torsos import MLP, Fourier, Impala, Nature

__all__ = ["MLP", "Fourier", "Impala", "Nature", "Network"]
