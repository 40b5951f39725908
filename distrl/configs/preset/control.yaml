# @package _global_
# For Gymnasium's small control problems, where a frame is a step. A Gymnasium id chooses it by default.
# Long returns and many random actions keep failures in the replay; without them, agents forget what they learnt.
defaults:
  - override /network: mlp
preset: control
frames: 70_000
threads: 1
precision: fp32
env:
  frame_skip: 1
  frame_stack: 1
  reward_clip: null
  reseed_every_frames: 10_000
replay:
  capacity: 100_000
  n_step: 12
  importance_frames: 70_000
learning:
  batch_size: 64
  start_frames: 1_000
  update_every_frames: 8
  target_every_frames: 640
exploration:
  final_epsilon: 0.3
  decay_frames: 10_000
eval:
  every_frames: 10_000
  episodes: 16
  epsilon: 0.0
checkpoint:
  every_frames: 50_000
log:
  every_frames: 5_000
optimizer:
  name: adam
  lr: 3.0e-3
  eps: 1.0e-4
  beta1: 0.9
  beta2: 0.999
  decay: 0.95
  max_grad_norm: 10.0
