"""Films of an agent playing, beside the returns that it predicts."""
