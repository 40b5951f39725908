# van Hasselt et al. 2016, the tuned version
defaults: [dqn]
agent:
  name: double_dqn
network:
  bias: shared
learning:
  double_q: true
  target_every_frames: 120_000
exploration:
  final_epsilon: 0.01
eval:
  epsilon: 0.01
