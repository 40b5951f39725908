# @package _global_
# Dabney et al. 2017, with the plain quantile loss
defaults: [qr_dqn_1, _self_]
agent:
  name: qr_dqn_0
  kappa: 0.0
