# For small images, such as MinAtar's 10×10 (Young and Tian 2019).
network:
  torso:
    _target_: distrl.networks.Nature
    channels: [16]
    kernels: [3]
    strides: [1]
    pixel_scale: 255.0
    centre_filters: false
  hidden: [128]
