# Rowland et al. 2019
agent:
  name: er_dqn_naive
  _target_: distrl.agents.NaiveERDQN
  num_expectiles: 201
  spacing: midpoints
  lowest_level: 0.01 # Only `spacing: even` uses it.
