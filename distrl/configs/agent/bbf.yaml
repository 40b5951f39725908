# @package _global_
defaults: [c51, /recipe/bbf, _self_]
agent:
  name: bbf
default_preset: atari100k
