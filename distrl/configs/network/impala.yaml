network:
  torso:
    _target_: distrl.networks.Impala
    channels: [16, 32, 32]
  hidden: [256]
