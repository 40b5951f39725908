"""One run's life: its start, checks, loop, logs and checkpoints."""
