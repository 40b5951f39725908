# Beyond the Rainbow (Clark et al. 2025)
defaults: [_plain, /network/spectral_impala]
recipe: btr
num_envs: 64
network:
  dueling: true
  noisy: true
  noisy_sigma: 0.5
replay:
  capacity: 1_048_576
  n_step: 3
  prioritized: true
  priority_exponent: 0.2
  initial_importance: 0.0
  final_importance: 0.0
learning:
  discount: 0.997
  batch_size: 256
  start_frames: 800_000
  update_every_frames: 256
  target_every_frames: 128_000
optimizer:
  lr: 1.0e-4
  eps: 1.953125e-5 # 0.005 / 256
exploration:
  decay_frames: 8_000_000
  exponential: true
  stop_frames: 100_000_000
eval:
  episodes: 100
  epsilon: 0.01
  noise: false
extensions:
  munchausen:
    _target_: distrl.extensions.SharedNoiseMunchausen
    temperature: 0.03
    scale: 0.9
    least_bonus: -1.0
    online_bonus: true
  priorities: {_target_: distrl.extensions.ErrorPriorities}
under:
  atari100k: # It samples as many transitions a step as DER, and ε falls over the same share of the run.
    learning: {start_frames: 6_400, update_every_frames: 32, target_every_frames: 16_000}
    exploration: {decay_frames: 16_000, stop_frames: 200_000}
  control: # With its own discount and batches of 64, it often falls back late in a run.
    defaults: [control]
    num_envs: 64
    learning: {batch_size: 128, discount: 0.99}
  minatar: {defaults: [minatar], num_envs: 64}
  quick: {defaults: [quick], learning.update_every_frames: 200}
  smoke:
    network: {torso: {channels: [4, 8, 8]}, hidden: [64]}
    learning: {update_every_frames: 32, batch_size: 8}
