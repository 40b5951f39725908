# @package _global_
# 100k steps of experience.
preset: atari100k
frames: 400_000
replay:
  capacity: 100_000
  n_step: 10
  importance_frames: 400_000
learning:
  start_frames: 6_400
  update_every_frames: 4
  target_every_frames: 8_000
exploration:
  decay_frames: 8_000
eval:
  every_frames: 400_000
  episodes: 100
checkpoint:
  every_frames: 50_000
log:
  every_frames: 10_000
optimizer:
  name: adam
  lr: 1.0e-4
  eps: 1.5e-4
  beta1: 0.9
  beta2: 0.999
  decay: 0.95
  max_grad_norm: 10.0
