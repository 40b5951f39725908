defaults: [c51, /recipe/der]
agent:
  name: der
default_preset: atari100k
