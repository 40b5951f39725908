# Later entries win, and the command line wins over all. schema.py holds the defaults.
defaults:
  - distrl_schema
  - imputation: scipy
  - network: nature
  - agent: er_dqn
  - preset: paper
  - _self_
