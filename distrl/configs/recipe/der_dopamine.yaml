# Data-Efficient Rainbow as Dopamine ran it in 2021, for Agarwal et al.'s 100 runs
defaults: [_100k, /network/padded]
recipe: der_dopamine
env:
  life_loss_blanks_stack: true
network:
  shared_hidden: true
  noisy: true
  xavier: true
replay:
  prioritized: true
  initial_importance: 0.5
  final_importance: 0.5
learning:
  target_every_frames: 32_000
optimizer:
  max_grad_norm: null
eval:
  noise: false
under:
  control: {defaults: [control], exploration.final_epsilon: 0.01}
  minatar: {defaults: [minatar], exploration.final_epsilon: 0.01}
  c51: {exploration.initial_epsilon: 0.01}  # Other statistics need random actions at first, as in der.yaml.
