# The papers' 200M-frame protocol, which is what schema.py's defaults say.
frames: 200_000_000
