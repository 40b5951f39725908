# Later entries win, and the command line wins over all. schema.py holds the defaults.
# layers.py appends the agent, the recipe and the preset, in an order that depends on the preset.
defaults:
  - _self_
  - distrl_schema
  - imputation: scipy
  - network: nature
