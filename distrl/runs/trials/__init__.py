"""What is found out about a run before it starts, from a small trainer on a made-up game."""
