# Bellemare et al. 2017
agent:
  name: c51
  _target_: distrl.agents.C51
  num_atoms: 51
  min_return: -10.0
  max_return: 10.0
optimizer:
  lr: 2.5e-4
under:
  # The support holds unclipped rewards of up to ±1, discounted by 0.99.
  control: &unclipped {agent.min_return: -100.0, agent.max_return: 100.0}
  minatar: *unclipped
