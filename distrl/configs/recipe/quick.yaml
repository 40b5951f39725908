# Sizes with which a laptop learns Pong.
defaults: [/network/small]
replay:
  capacity: 100_000
  n_step: 5
learning:
  start_frames: 20_000
  target_every_frames: 4_000
optimizer: {name: adam, lr: 2.5e-4, eps: 1.5e-4, max_grad_norm: 10.0}
exploration:
  final_epsilon: 0.01
  decay_frames: 100_000
