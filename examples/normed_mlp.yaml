network:
  torso:
    _target_: normed_mlp.NormedMLP
    width: 64
  hidden: [64]
