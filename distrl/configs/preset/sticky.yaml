# Machado et al. 2018, as Dopamine runs it.
env:
  sticky_actions: 0.25
  max_noops: 0
  life_loss_ends_return: false
