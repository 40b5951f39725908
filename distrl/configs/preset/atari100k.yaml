# 100k steps in one environment. Nothing leaves the replay buffer.
frames: 400_000
num_envs: 1
replay:
  capacity: 100_000
  importance_frames: 400_000
eval:
  every_frames: 400_000
  episodes: 100
checkpoint:
  every_frames: 50_000
log:
  every_frames: 10_000
