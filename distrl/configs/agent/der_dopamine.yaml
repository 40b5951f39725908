defaults: [c51, /recipe/der_dopamine]
agent:
  name: der_dopamine
default_preset: atari100k
