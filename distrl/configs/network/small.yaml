# Half the papers' widths. With the papers' input, so narrow a network loses its units before it sees Pong's ball.
network:
  torso:
    _target_: distrl.networks.Nature
    channels: [16, 32, 32]
    kernels: [8, 4, 3]
    strides: [4, 2, 1]
    pixel_scale: 16.0
    centre_filters: true
  hidden: [256]
