# Dabney et al. 2018
agent:
  name: iqn
  _target_: distrl.agents.IQN
  num_levels: 64
  num_acting_levels: 32
  num_cosines: 64
  kappa: 1.0
optimizer:
  max_grad_norm: null
