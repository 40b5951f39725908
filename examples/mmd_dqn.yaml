agent:
  _target_: mmd_dqn.MMDDQN
  num_particles: 30
  bandwidths: [1.0, 10.0, 100.0]
# Any other key may follow, and wins over the recipe and the preset. Those left out are QR-DQN's.
