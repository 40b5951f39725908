"""Rowland et al. 2019, Statistics and Samples in Distributional Reinforcement Learning."""
