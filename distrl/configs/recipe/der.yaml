# @package _global_
# Data-Efficient Rainbow (van Hasselt et al. 2019)
defaults:
  - _100k
  - _self_
  - override /network: patches
recipe: der
network:
  noisy: true
replay:
  n_step: 20
  prioritized: true
exploration:
  initial_epsilon: 0.0
  final_epsilon: 0.0
