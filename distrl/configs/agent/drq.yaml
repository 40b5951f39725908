defaults: [dqn, /recipe/drq]
agent:
  name: drq
default_preset: atari100k
