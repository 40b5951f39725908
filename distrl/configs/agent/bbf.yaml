defaults: [c51, /recipe/bbf]
agent:
  name: bbf
default_preset: atari100k
