agent:
  name: c51
  _target_: distrl.agents.C51
  num_atoms: 51
  min_return: -100.0
  max_return: 100.0
game: MinAtar/SpaceInvaders-v1
recipe: pqn
extensions:
  decay:
    _target_: distrl.extensions.Anneal
    key: optimizer.lr
    final: 0.0
    over_frames: 4000000
    shape: linear
preset: minatar
seed: 0
frames: 4000000
num_envs: 128
run_dir: c100
init_from: null
init_checkpoint: last
device: cpu
precision: fp32
threads: 1
deterministic: false
cuda_graphs: true
import_dirs: []
env:
  frame_skip: 1
  frame_stack: 1
  frame_size: 84
  max_pool: true
  sticky_actions: 0.0
  max_noops: 30
  full_action_space: false
  mode: null
  difficulty: null
  life_loss_ends_return: true
  max_game_frames: 108000
  reward_clip: null
  reseed_every_frames: 10000
  threads: 1
network:
  torso:
    _target_: distrl.networks.Nature
    channels:
    - 16
    kernels:
    - 3
    strides:
    - 1
    pixel_scale: 255.0
    centre_filters: false
  hidden:
  - 128
  bias: separate
  zero_output: false
  dueling: false
  shared_hidden: false
  noisy: false
  noisy_sigma: 0.1
  layer_norm: true
  gelu: false
  rescale: false
  xavier: false
  he_normal: true
optimizer:
  name: radam
  lr: 0.0005
  eps: 1.0e-08
  beta1: 0.9
  beta2: 0.999
  decay: 0.95
  max_grad_norm: 10.0
  weight_decay: 0.0
exploration:
  initial_epsilon: 1.0
  final_epsilon: 0.05
  decay_frames: 1000000
  exponential: false
  stop_frames: null
replay:
  capacity: 1000000
  n_step: 1
  prioritized: false
  priority_exponent: 0.5
  initial_importance: 0.4
  final_importance: 1.0
  importance_frames: 5000000
rollout:
  steps: 32
  epochs: 2
  minibatches: 32
  trace_decay: 0.65
  draws: 1
learning:
  discount: 0.99
  reward_scale: 1.0
  batch_size: 32
  start_frames: 1
  update_every_frames: 16
  updates_in_a_row: 1
  target_every_frames: 40000
  double_q: false
  block_updates: 10
  head_gradient_scale: 1.0
  act_with_target: false
imputation:
  strategy: scipy
  jacobian: true
  workers: 0
eval:
  every_frames: 500000
  frames: 500000
  episodes: 32
  epsilon: 0.001
  noise: true
  num_envs: 8
checkpoint:
  every_frames: 500000
  keep_every_frames: null
  keep_replay: true
log:
  every_frames: 250000
  progress: true
wandb:
  project: null
  entity: null
  group: null
given:
  keys:
  - agent.max_return
  - agent.min_return
  - checkpoint.every_frames
  - eval.every_frames
  - frames
  - game
  - log.every_frames
  - run_dir
  groups:
    agent: c51
    recipe: pqn
  implied: []
  in_files: []
  bases: {}
first_format: 3
