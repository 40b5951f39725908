# Rowland et al. 2019
agent:
  name: er_dqn
  _target_: distrl.agents.ERDQN
  uses_imputation: true
  num_expectiles: 11
  spacing: even
  lowest_level: 0.01
