# @package _global_
# What the recipes for Atari 100k share.
defaults: [_plain, _self_]
network:
  dueling: true
learning:
  double_q: true
  start_frames: 6_400
  update_every_frames: 4
  target_every_frames: 8_000
replay:
  n_step: 10
optimizer:
  lr: 1.0e-4
  eps: 1.5e-4
