# Kooi et al. 2025
network:
  torso:
    _target_: distrl.networks.Hadamax
    channels: [32, 64, 64]
  hidden: [512]
  layer_norm: true
  gelu: true
  he_normal: true
