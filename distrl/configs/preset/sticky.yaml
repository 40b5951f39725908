# @package _global_
# Machado et al. 2018, as Dopamine runs it.
preset: sticky
env:
  sticky_actions: 0.25
  max_noops: 0
  life_loss_ends_return: false
learning:
  start_frames: 80_000
  target_every_frames: 32_000
exploration:
  decay_frames: 1_000_000
