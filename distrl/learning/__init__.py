"""One update: targets, losses, parameters and optimisers. Knows no folder and no emulator."""
