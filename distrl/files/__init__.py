"""What every kind of file needs: safe writes, locks, and numbers as people write them."""
