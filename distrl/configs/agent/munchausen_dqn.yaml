# Vieillard et al. 2020. Its published scores are under preset=sticky.
agent:
  name: munchausen_dqn
  _target_: distrl.agents.MunchausenDQN
  huber_threshold: 1.0
  temperature: 0.03
  scale: 0.9
  least_bonus: -1.0
optimizer:
  max_grad_norm: null
