# The network, replay buffer and schedules of Young and Tian's DQN. The optimiser is our choice.
defaults: [/network/grid]
num_envs: 8
replay:
  capacity: 100_000
learning:
  batch_size: 32
  start_frames: 5_000
  update_every_frames: 1
  target_every_frames: 1_000
optimizer: {name: adam, lr: 2.5e-4, eps: 3.125e-4, max_grad_norm: 10.0}
exploration:
  final_epsilon: 0.1
  decay_frames: 100_000
