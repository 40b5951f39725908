# Bellemare et al. 2017
agent:
  name: c51
  _target_: distrl.agents.C51
  num_atoms: 51
  min_return: -10.0
  max_return: 10.0
optimizer:
  lr: 2.5e-4
