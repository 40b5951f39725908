# What every paper's recipe starts from, so that nothing of the agent's own paper is left in it.
network:
  bias: separate
optimizer:
  name: adam
  max_grad_norm: 10.0
exploration:
  final_epsilon: 0.01
eval:
  epsilon: 0.001
