# @package _global_
defaults: [c51, /recipe/spr, _self_]
agent:
  name: spr
default_preset: atari100k
