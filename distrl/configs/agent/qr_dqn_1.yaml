# Dabney et al. 2017, with the quantile Huber loss
agent:
  name: qr_dqn_1
  _target_: distrl.agents.QRDQN
  num_quantiles: 200
  kappa: 1.0
