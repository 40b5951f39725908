# Self-predictive representations (Schwarzer et al. 2021)
defaults: [_100k]
recipe: spr
env:
  life_loss_blanks_stack: true
network:
  hidden: [256]
  noisy: true
  noisy_sigma: 0.5
  rescale: true
replay:
  prioritized: true
learning:
  start_frames: 8_000
  updates_in_a_row: 2
  head_gradient_scale: 0.7071067811865476 # 1/√2
exploration:
  final_epsilon: 0.0
  decay_frames: 8_004
eval:
  noise: false
extensions:
  augmentation: {_target_: distrl.extensions.Augmentation, shift: 4, intensity: 0.05}
  spr: {_target_: distrl.extensions.SelfPrediction, steps: 5, weight: 5.0, batch_norm: true}
  target: {_target_: distrl.extensions.MovingTarget, rate: 1.0}
  priorities: {_target_: distrl.extensions.DivergencePriorities}
under:
  control: {defaults: [control]}
  minatar: {defaults: [minatar]}
  smoke:
    learning: {update_every_frames: 32, batch_size: 8}
