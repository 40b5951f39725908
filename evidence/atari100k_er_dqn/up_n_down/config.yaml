agent:
  name: er_dqn
  _target_: distrl.agents.ERDQN
  uses_imputation: true
  num_expectiles: 11
  spacing: even
  lowest_level: 0.01
game: up_n_down
recipe: der
extensions: {}
preset: atari100k
seed: 0
frames: 400000
num_envs: 1
run_dir: er_dqn/up_n_down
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
    kernels:
    - 5
    - 5
    strides:
    - 5
    - 5
    pixel_scale: 255.0
    centre_filters: false
  hidden:
  - 256
  bias: separate
  zero_output: false
  dueling: true
  shared_hidden: false
  noisy: true
  noisy_sigma: 0.1
  rescale: false
  xavier: false
optimizer:
  name: adam
  lr: 0.0001
  eps: 0.00015
  beta1: 0.9
  beta2: 0.999
  decay: 0.95
  max_grad_norm: 10.0
  weight_decay: 0.0
exploration:
  initial_epsilon: 1.0
  final_epsilon: 0.01
  decay_frames: 8000
  exponential: false
  stop_frames: null
replay:
  capacity: 100000
  n_step: 20
  prioritized: true
  priority_exponent: 0.5
  initial_importance: 0.4
  final_importance: 1.0
  importance_frames: 400000
learning:
  discount: 0.99
  batch_size: 32
  start_frames: 6400
  update_every_frames: 4
  updates_in_a_row: 1
  target_every_frames: 8000
  double_q: true
  block_updates: 10
  act_with_target: false
imputation:
  strategy: scipy
  jacobian: true
  workers: 0
eval:
  every_frames: 400000
  frames: 500000
  episodes: 100
  epsilon: 0.001
  noise: true
  num_envs: 8
checkpoint:
  every_frames: 50000
  keep_every_frames: null
  keep_replay: false
log:
  every_frames: 10000
  progress: true
wandb:
  project: null
  entity: null
  group: null
given:
  keys:
  - checkpoint.keep_replay
  - exploration.final_epsilon
  - exploration.initial_epsilon
  - game
  - num_envs
  - run_dir
  - threads
  groups:
    agent: er_dqn
    recipe: der
    preset: atari100k
