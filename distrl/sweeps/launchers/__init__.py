"""Running jobs, on this machine or through Slurm."""
