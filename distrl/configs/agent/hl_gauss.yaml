# Farebrother et al. 2024
agent:
  name: hl_gauss
  _target_: distrl.agents.HLGauss
  num_bins: 51
  min_return: -10.0
  max_return: 10.0
  sigma_bins: 0.75
default_preset: sticky
optimizer:
  lr: 2.5e-4
  max_grad_norm: null
under:
  # The support holds unclipped rewards of up to ±1, discounted by 0.99.
  control: &unclipped {agent.min_return: -100.0, agent.max_return: 100.0}
  minatar: *unclipped
