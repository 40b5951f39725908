agent:
  name: er_dqn
  _target_: distrl.agents.ERDQN
  uses_imputation: true
  num_expectiles: 11
  spacing: even
  lowest_level: 0.01
game: breakout
preset: paper
seed: 0
frames: 3000000
num_envs: 8
run_dir: er_dqn_seed0
device: cpu
precision: bf16
threads: 1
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
  reseed_every_frames: 100000
  threads: 1
network:
  torso:
    _target_: distrl.networks.Nature
    channels:
    - 32
    - 64
    - 64
    kernels:
    - 8
    - 4
    - 3
    strides:
    - 4
    - 2
    - 1
    pixel_scale: 255.0
    centre_filters: false
  hidden:
  - 512
  bias: separate
  zero_output: false
  dueling: false
  noisy: false
  noisy_sigma: 0.1
optimizer:
  name: adam
  lr: 5.0e-05
  eps: 0.0003125
  beta1: 0.9
  beta2: 0.999
  decay: 0.95
  max_grad_norm: 10.0
exploration:
  initial_epsilon: 1.0
  final_epsilon: 0.01
  decay_frames: 4000000
replay:
  capacity: 1000000
  n_step: 1
  prioritized: false
  priority_exponent: 0.5
  initial_importance: 0.4
  final_importance: 1.0
  importance_frames: 200000000
learning:
  discount: 0.99
  batch_size: 32
  start_frames: 200000
  update_every_frames: 16
  target_every_frames: 40000
  double_q: false
  block_updates: 10
imputation:
  strategy: scipy
  jacobian: true
  workers: 1
eval:
  every_frames: 1000000
  frames: 500000
  episodes: null
  epsilon: 0.001
  num_envs: 8
checkpoint:
  every_frames: 1000000
  keep_replay: false
log:
  every_frames: 50000
  progress: true
