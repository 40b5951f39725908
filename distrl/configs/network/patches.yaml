# Data-Efficient Rainbow's: two convolutions that do not overlap.
network:
  torso:
    _target_: distrl.networks.Nature
    channels: [32, 64]
    kernels: [5, 5]
    strides: [5, 5]
    pixel_scale: 255.0
    centre_filters: false
  hidden: [256]
