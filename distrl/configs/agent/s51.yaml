# @package _global_
# Lyle et al. 2019. Its Atari settings are our choice: C51's support and QR-DQN's optimiser.
agent:
  name: s51
  _target_: distrl.agents.S51
  num_atoms: 51
  min_return: -10.0
  max_return: 10.0
  gradient: cdf
under:
  control: # Unclipped rewards of up to ±1, discounted by 0.99.
    agent: {min_return: -100.0, max_return: 100.0}
    # With fewer and noisier steps, it often falls back late in a run.
    optimizer: {lr: 5.0e-4}
    learning: {batch_size: 128, update_every_frames: 4}
