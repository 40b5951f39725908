agent:
  name: pqn
  _target_: distrl.agents.DQN
  huber_threshold: 1000000000.0
game: pong
recipe: pqn
extensions:
  decay:
    _target_: distrl.extensions.Anneal
    key: optimizer.lr
    final: 0
    shape: linear
    over_frames: 40000000
preset: paper
seed: 0
frames: 40000000
num_envs: 8
run_dir: runs/cleanrl
init_from: null
init_checkpoint: last
device: cpu
precision: bf16
threads: 1
deterministic: false
cuda_graphs: true
import_dirs: []
env:
  frame_skip: 4
  frame_stack: 4
  frame_size: 84
  max_pool: true
  sticky_actions: 0.0
  max_noops: 30
  full_action_space: false
  mode: null
  difficulty: null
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
  lr: 0.00025
  eps: 1.0e-08
  beta1: 0.9
  beta2: 0.999
  decay: 0.95
  max_grad_norm: 10.0
  weight_decay: 0.0
exploration:
  initial_epsilon: 1.0
  final_epsilon: 0.01
  decay_frames: 4000000
  exponential: false
  stop_frames: null
replay:
  capacity: 1000000
  n_step: 1
  prioritized: false
  priority_exponent: 0.5
  initial_importance: 0.4
  final_importance: 1.0
  importance_frames: 200000000
rollout:
  steps: 128
  epochs: 4
  minibatches: 4
  trace_decay: 0.65
  draws: null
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
  every_frames: 1000000
  frames: 500000
  episodes: 8
  epsilon: 0.001
  noise: true
  num_envs: 8
checkpoint:
  every_frames: 500000
  keep_every_frames: null
  keep_replay: true
log:
  every_frames: 50000
  progress: true
wandb:
  project: null
  entity: null
  group: null
given:
  keys:
  - checkpoint.every_frames
  - eval.episodes
  - eval.every_frames
  - exploration.decay_frames
  - exploration.final_epsilon
  - extensions.decay._target_
  - extensions.decay.final
  - extensions.decay.key
  - extensions.decay.over_frames
  - extensions.decay.shape
  - frames
  - game
  - num_envs
  - rollout.epochs
  - rollout.minibatches
  - rollout.steps
  - run_dir
  groups:
    agent: pqn
  implied: []
  in_files: []
  bases: {}
first_format: 3
