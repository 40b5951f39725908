# A linear function of fixed features.
network:
  torso:
    _target_: distrl.networks.Fourier
    order: 3
    unbounded_limit: 3.0 # An observation with no bounds, such as a velocity, is scaled from ± this.
  hidden: []
