# @package _global_
defaults: [iqn, /recipe/btr, _self_]
agent:
  name: btr
  num_levels: 8
  num_acting_levels: 8
default_preset: sticky
under:
  control:
    agent: {num_levels: 4}
