# Sizes for small control problems. Long returns and many random actions keep failures in the replay
# buffer; without them, agents forget what they have learnt.
defaults: [/network/mlp]
num_envs: 8
replay:
  capacity: 100_000
  n_step: 12
learning:
  batch_size: 64
  start_frames: 1_000
  update_every_frames: 8
  target_every_frames: 640
optimizer: {name: adam, lr: 3.0e-3, eps: 1.0e-4, max_grad_norm: 10.0}
exploration:
  final_epsilon: 0.3
  decay_frames: 10_000
under:
  s51: # With fewer and noisier updates, it often falls back late in a run.
    learning: {batch_size: 128, update_every_frames: 4}
    optimizer.lr: 5.0e-4
  er_dqn: # With the sizes above, it often ends before it has settled.
    learning.batch_size: 128
    optimizer.lr: 4.5e-3
  iqn: {agent.num_levels: 8}
  fqf: {agent.num_fractions: 8}
  btr: {agent.num_levels: 4}
