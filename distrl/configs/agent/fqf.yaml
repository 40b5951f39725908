# Yang et al. 2019
agent:
  name: fqf
  _target_: distrl.agents.FQF
  num_fractions: 32
  num_cosines: 64
  kappa: 1.0
optimizer:
  max_grad_norm: null
extensions:
  fractions:
    _target_: distrl.extensions.FractionLoss
    optimizer: {name: rmsprop, lr: 2.5e-9, eps: 1.0e-5, decay: 0.95, max_grad_norm: null, weight_decay: 0.0}
