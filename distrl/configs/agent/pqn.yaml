defaults: [dqn, /recipe/pqn]
agent:
  name: pqn
  huber_threshold: 1.0e+9 # No error is that large, so the loss is half its square.
