# @package _global_
# Hessel et al. 2018. It holds the recipe's settings as its own, so that every preset applies after them.
defaults: [c51, /recipe/rainbow, _self_]
agent:
  name: rainbow
recipe: null
