# For Gymnasium's small control problems, where a frame is a step. A Gymnasium id chooses it by default.
frames: 70_000
threads: 1
precision: fp32
env:
  frame_skip: 1
  frame_stack: 1
  reward_clip: null
  reseed_every_frames: 10_000
replay:
  importance_frames: 70_000
eval:
  every_frames: 10_000
  episodes: 16
  epsilon: 0.0
checkpoint:
  every_frames: 50_000
log:
  every_frames: 5_000
under:
  pqn: # It uses each transition only a few times, so its paper plays for longer.
    frames: 500_000
    eval.every_frames: 50_000
    checkpoint.every_frames: 250_000
    log.every_frames: 25_000
