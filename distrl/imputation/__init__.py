"""ER-DQN's SciPy imputation and its worker processes. Imports no torch, so that workers start quickly."""
