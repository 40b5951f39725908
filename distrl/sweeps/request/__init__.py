"""What the user asks for, read from the command line and an experiment file."""
