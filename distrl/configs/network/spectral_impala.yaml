# Beyond the Rainbow's
network:
  torso:
    _target_: distrl.networks.Impala
    channels: [32, 64, 64]
    spectral_norm: true
    pooled_size: 6
  hidden: [512]
