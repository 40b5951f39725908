# @package _global_
defaults: [dqn, /recipe/drq, _self_]
agent:
  name: drq
default_preset: atari100k
