# Updates, evaluates and saves in about ten seconds, to show that everything runs.
frames: 2_400
num_envs: 2
threads: 1
env:
  max_game_frames: 1_000
  reseed_every_frames: 1_000
replay:
  capacity: 500
learning:
  start_frames: 1_120
  target_every_frames: 480
exploration:
  decay_frames: 1_000
imputation:
  workers: 1
eval:
  every_frames: 1_200
  episodes: 2
checkpoint:
  every_frames: 800
log:
  every_frames: 800
