torso:
  _target_: distrl.networks.Nature
  channels: [32, 64, 64]
  kernels: [8, 4, 3]
  strides: [4, 2, 1]
hidden: [512]
