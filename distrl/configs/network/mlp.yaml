# Two ReLU layers: one in the torso and one in the head.
network:
  torso:
    _target_: distrl.networks.MLP
    widths: [128]
  hidden: [128]
