# How an agent learns on Atari 100k if no other recipe is named.
num_envs: 1
replay:
  n_step: 10
learning:
  start_frames: 6_400
  update_every_frames: 4
  target_every_frames: 8_000
optimizer: {name: adam, lr: 1.0e-4, eps: 1.5e-4, max_grad_norm: 10.0}
exploration:
  final_epsilon: 0.01
  decay_frames: 8_000
eval:
  epsilon: 0.001
