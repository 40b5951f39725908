# @package _global_
# The network, replay and schedules of Young and Tian's DQN. The optimiser and the evaluation are our choice.
defaults:
  - override /network: grid
preset: minatar
frames: 5_000_000
threads: 1
precision: fp32
env:
  frame_skip: 1
  frame_stack: 1
  reward_clip: null
  reseed_every_frames: 10_000
replay:
  capacity: 100_000
  importance_frames: 5_000_000
learning:
  batch_size: 32
  start_frames: 5_000
  update_every_frames: 1
  target_every_frames: 1_000
exploration:
  final_epsilon: 0.1
  decay_frames: 100_000
eval:
  every_frames: 100_000
  episodes: 32
  epsilon: 0.001
checkpoint:
  every_frames: 100_000
log:
  every_frames: 10_000
optimizer:
  name: adam
  lr: 2.5e-4
  eps: 3.125e-4
  beta1: 0.9
  beta2: 0.999
  decay: 0.95
  max_grad_norm: 10.0
