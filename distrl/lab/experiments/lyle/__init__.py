"""Lyle et al. 2019, A Comparative Analysis of Expected and Distributional Reinforcement Learning."""
