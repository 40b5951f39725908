# @package _global_
# Rowland et al. 2019
agent:
  name: er_dqn
  _target_: distrl.agents.ERDQN
  uses_imputation: true
  num_expectiles: 11
  spacing: even
  lowest_level: 0.01
under:
  control: # With the preset's own, it often ends before it has settled.
    learning: {batch_size: 128}
    optimizer: {lr: 4.5e-3}
