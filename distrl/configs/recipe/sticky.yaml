# Dopamine's schedules, for which it trains with sticky actions.
learning:
  start_frames: 80_000
  target_every_frames: 32_000
exploration:
  final_epsilon: 0.01
  decay_frames: 1_000_000
eval:
  epsilon: 0.001
