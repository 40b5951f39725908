# Mnih et al. 2015
agent:
  name: dqn
  _target_: distrl.agents.DQN
  huber_threshold: 1.0
optimizer:
  name: rmsprop
  lr: 2.5e-4
  eps: 9.765625e-6 # 0.01 / 32²
  max_grad_norm: null
exploration:
  final_epsilon: 0.1
eval:
  epsilon: 0.05
