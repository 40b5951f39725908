# @package _global_
# What every recipe starts from, so that nothing of the agent's own paper is left in it.
optimizer:
  name: adam
  max_grad_norm: 10.0
exploration:
  final_epsilon: 0.01
eval:
  epsilon: 0.001
