# Lyle et al. 2019. Its Atari settings are our choice: C51's support and QR-DQN's optimiser.
agent:
  name: s51
  _target_: distrl.agents.S51
  num_atoms: 51
  min_return: -10.0
  max_return: 10.0
  gradient: cdf
under:
  # The support holds unclipped rewards of up to ±1, discounted by 0.99.
  control: {agent.min_return: -100.0, agent.max_return: 100.0}
  # This holds Space Invaders' returns. With ±100, S51 learns Breakout more slowly.
  minatar: {agent.min_return: -20.0, agent.max_return: 20.0}
