# @package _global_
defaults: [c51, /recipe/der, _self_]
agent:
  name: der
default_preset: atari100k
