"""Sweeps: `planning` says what to run, `launchers` run it, and `status` says where it stands."""
