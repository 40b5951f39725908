# @package _global_
# Learns Pong on a laptop. Its scores are not comparable with any paper's.
defaults:
  - override /network: small
preset: quick
frames: 2_000_000
env:
  reseed_every_frames: 20_000
replay:
  capacity: 100_000
  n_step: 5
  importance_frames: 2_000_000
learning:
  start_frames: 20_000
  target_every_frames: 4_000
exploration:
  final_epsilon: 0.01
  decay_frames: 100_000
eval:
  every_frames: 100_000
  episodes: 8
  epsilon: 0.001
checkpoint:
  every_frames: 100_000
log:
  every_frames: 20_000
optimizer:
  name: adam
  lr: 2.5e-4
  eps: 1.5e-4
  beta1: 0.9
  beta2: 0.999
  decay: 0.95
  max_grad_norm: 10.0
