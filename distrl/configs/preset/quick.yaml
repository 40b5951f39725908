# Long enough to learn Pong. Its scores are not comparable with any paper's.
frames: 2_000_000
env:
  reseed_every_frames: 20_000
replay:
  importance_frames: 2_000_000
eval:
  every_frames: 100_000
  episodes: 8
  epsilon: 0.001
checkpoint:
  every_frames: 100_000
log:
  every_frames: 20_000
under:
  pqn: {frames: 4_000_000, eval.every_frames: 250_000, checkpoint.every_frames: 250_000}
