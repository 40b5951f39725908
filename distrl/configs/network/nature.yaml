network:
  torso:
    _target_: distrl.networks.Nature
    channels: [32, 64, 64]
    kernels: [8, 4, 3]
    strides: [4, 2, 1]
    pixel_scale: 255.0
    centre_filters: false
  hidden: [512]
