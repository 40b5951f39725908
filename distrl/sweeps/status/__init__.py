"""Where jobs stand. Imports neither torch nor Hydra."""
