agent:
  name: er_dqn_naive
  _target_: distrl.agents.NaiveERDQN
  num_expectiles: 201
  spacing: midpoints
  lowest_level: 0.01
game: pong
preset: quick
seed: 0
frames: 1000000
num_envs: 8
run_dir: er_dqn_naive
device: cpu
precision: bf16
threads: 2
deterministic: false
import_dirs: []
env:
  frame_skip: 4
  frame_stack: 4
  frame_size: 84
  max_pool: true
  sticky_actions: 0.0
  max_noops: 30
  full_action_space: false
  life_loss_ends_return: true
  max_game_frames: 108000
  reward_clip: 1.0
  reseed_every_frames: 20000
  threads: 1
network:
  torso:
    _target_: distrl.networks.Nature
    channels:
    - 16
    - 32
    - 32
    kernels:
    - 8
    - 4
    - 3
    strides:
    - 4
    - 2
    - 1
    pixel_scale: 16.0
    centre_filters: true
  hidden:
  - 256
  bias: separate
  zero_output: false
  dueling: false
  noisy: false
  noisy_sigma: 0.1
optimizer:
  name: adam
  lr: 0.00025
  eps: 0.00015
  beta1: 0.9
  beta2: 0.999
  decay: 0.95
  max_grad_norm: 10.0
exploration:
  initial_epsilon: 1.0
  final_epsilon: 0.01
  decay_frames: 100000
replay:
  capacity: 100000
  n_step: 5
  prioritized: false
  priority_exponent: 0.5
  initial_importance: 0.4
  final_importance: 1.0
  importance_frames: 2000000
learning:
  discount: 0.99
  batch_size: 32
  start_frames: 20000
  update_every_frames: 16
  target_every_frames: 4000
  double_q: false
  block_updates: 10
imputation:
  strategy: scipy
  jacobian: true
  workers: 0
eval:
  every_frames: 100000
  frames: 500000
  episodes: 8
  epsilon: 0.001
  num_envs: 8
checkpoint:
  every_frames: 100000
  keep_replay: true
log:
  every_frames: 20000
  progress: true
