defaults: [c51, /recipe/spr]
agent:
  name: spr
default_preset: atari100k
