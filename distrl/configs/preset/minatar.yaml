# Young and Tian's 5M frames. The evaluation is our choice.
frames: 5_000_000
threads: 1
precision: fp32
env:
  frame_skip: 1
  frame_stack: 1
  reward_clip: null
  reseed_every_frames: 10_000
replay:
  importance_frames: 5_000_000
eval:
  every_frames: 100_000
  episodes: 32
  epsilon: 0.001
checkpoint:
  every_frames: 100_000
log:
  every_frames: 10_000
under:
  pqn: {frames: 10_000_000} # As in its paper.
