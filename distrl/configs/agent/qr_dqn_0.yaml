# Dabney et al. 2017, with the plain quantile loss
defaults: [qr_dqn_1]
agent:
  name: qr_dqn_0
  kappa: 0.0
