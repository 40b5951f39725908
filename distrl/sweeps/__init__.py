"""Sweeps: a `request` is read, `planning` makes its jobs, `launchers` run them, and `status` shows them."""
