# BBF's
network:
  torso:
    _target_: distrl.networks.Impala
    channels: [64, 128, 128]
  hidden: [2048]
