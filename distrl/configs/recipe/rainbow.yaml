# Hessel et al. 2018
defaults: [_plain]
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
  atari100k: # Its own start would be a fifth of the run.
    learning: {start_frames: 6_400, update_every_frames: 4}
    exploration.decay_frames: 8_000
  sticky: {exploration.decay_frames: 1_000_000}
  control: {defaults: [control], exploration.final_epsilon: 0.0}
  minatar: {defaults: [minatar], exploration.final_epsilon: 0.0}
  quick: {defaults: [quick], exploration.final_epsilon: 0.0}
