"""Distributional reinforcement learning on Atari."""
