# @package _global_
defaults: [iqn, /recipe/btr, _self_]
agent:
  name: btr
  num_levels: 8
  num_acting_levels: 8
default_preset: sticky
under:
  control: # With the recipe's discount and batches of 64, it often falls back late in a run.
    agent: {num_levels: 4}
    learning: {batch_size: 128, discount: 0.99}
