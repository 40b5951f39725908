# DrQ(ε) (Kostrikov et al. 2021; Agarwal et al. 2021), as Dopamine runs it
defaults: [_100k, /network/padded]
recipe: drq
env:
  life_loss_blanks_stack: true
network:
  shared_hidden: true
  xavier: true
learning:
  target_every_frames: 4
optimizer:
  max_grad_norm: null
exploration:
  decay_frames: 20_000
extensions:
  augmentation: {_target_: distrl.extensions.Augmentation, shift: 4, intensity: 0.05}
under:
  control: {defaults: [control]}
  minatar: {defaults: [minatar]}
