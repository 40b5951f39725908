"""What ships for comparison, and a run's place in it. `status` uses this, so it does without NumPy."""
