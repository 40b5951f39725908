"""A run's state on disk: the checkpoint, the networks, older formats, and restoring lost files."""
