"""What to run: from a command to named jobs, what each is given, and what they will cost."""
