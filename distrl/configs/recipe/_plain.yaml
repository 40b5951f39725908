# @package _global_
# What every recipe starts from, so that nothing of the agent's own paper is left in it.
network:
  bias: separate
  noisy: false
replay:
  prioritized: false
optimizer:
  name: adam
  max_grad_norm: 10.0
exploration:
  initial_epsilon: 1.0
  final_epsilon: 0.01
eval:
  epsilon: 0.001
under: {sticky: null, atari100k: null}
