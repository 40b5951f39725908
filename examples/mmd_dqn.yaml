agent:
  _target_: mmd_dqn.MMDDQN
  num_particles: 30
  bandwidths: [1.0, 10.0, 100.0]
# Any other key may follow. Those left out are QR-DQN's.
optimizer:
  lr: 5.0e-5
