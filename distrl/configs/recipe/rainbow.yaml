# @package _global_
# Hessel et al. 2018
defaults: [_plain, _self_]
recipe: rainbow
network:
  dueling: true
  noisy: true
replay:
  n_step: 3
  prioritized: true
learning:
  double_q: true
  start_frames: 80_000
  target_every_frames: 32_000
optimizer:
  lr: 6.25e-5
  eps: 1.5625e-4 # 0.005 / 32
exploration:
  initial_epsilon: 0.0
  final_epsilon: 0.0
eval:
  epsilon: 0.0
under:
  atari100k:
    learning: {start_frames: 6_400} # Its own start is a fifth of the run.
