# Bigger, Better, Faster (Schwarzer et al. 2023). The paper's headline has learning.updates_in_a_row=8.
defaults: [_100k, /network/wide_impala]
recipe: bbf
env:
  life_loss_blanks_stack: true
network:
  shared_hidden: true
  rescale: true
  xavier: true
learning:
  start_frames: 8_000
  updates_in_a_row: 2
  discount: 0.97
  act_with_target: true
optimizer:
  max_grad_norm: null
  weight_decay: 0.1
exploration:
  final_epsilon: 0.0
  decay_frames: 8_004
extensions:
  augmentation: {_target_: distrl.extensions.Augmentation, shift: 4, intensity: 0.05}
  spr: {_target_: distrl.extensions.SelfPrediction, steps: 5, weight: 5.0, batch_norm: false, xavier: true}
  target: {_target_: distrl.extensions.MovingTarget, rate: 0.005}
  resets:
    _target_: distrl.extensions.Resets
    every_updates: 40_000
    keep: 0.5
    shrunk: [torso, spr.transition]
    until_frames: null
    end_frames: null
  discount:
    _target_: distrl.extensions.Anneal
    key: learning.discount
    final: 0.997
    over_updates: 10_000
    shape: geometric
  n_step:
    _target_: distrl.extensions.Anneal
    key: replay.n_step
    final: 3
    over_updates: 10_000
    shape: geometric
under:
  atari100k:
    extensions.resets.end_frames: ${frames}
  control: {defaults: [control]}
  minatar: {defaults: [minatar]}
  smoke:
    network: {torso: {channels: [4, 8, 8]}, hidden: [64]}
    learning: {update_every_frames: 32, batch_size: 8}
    extensions: {resets: {every_updates: 30}, discount: {over_updates: 20}, n_step: {over_updates: 20}}
