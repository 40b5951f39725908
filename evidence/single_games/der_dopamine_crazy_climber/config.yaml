agent:
  name: der_dopamine
  _target_: distrl.agents.C51
  num_atoms: 51
  min_return: -10.0
  max_return: 10.0
game: crazy_climber
recipe: der_dopamine
extensions: {}
preset: atari100k
seed: 0
frames: 200000
num_envs: 1
run_dir: runs/crazy_climber/der_dopamine-atari100k-seed0
init_from: null
init_checkpoint: last
device: cpu
precision: fp32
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
    paddings:
    - 2
    - 2
    - 1
  hidden:
  - 512
  bias: separate
  zero_output: false
  dueling: true
  shared_hidden: true
  noisy: true
  noisy_sigma: 0.1
  layer_norm: false
  gelu: false
  rescale: false
  xavier: true
  he_normal: false
optimizer:
  name: adam
  lr: 0.0001
  eps: 0.00015
  beta1: 0.9
  beta2: 0.999
  decay: 0.95
  max_grad_norm: null
  weight_decay: 0.0
exploration:
  initial_epsilon: 0.01
  final_epsilon: 0.01
  decay_frames: 8000
  exponential: false
  stop_frames: null
replay:
  capacity: 100000
  n_step: 10
  prioritized: true
  priority_exponent: 0.5
  initial_importance: 0.5
  final_importance: 0.5
  importance_frames: 400000
rollout:
  steps: null
  epochs: 2
  minibatches: 32
  trace_decay: 0.65
  draws: 1
learning:
  discount: 0.99
  reward_scale: 1.0
  batch_size: 32
  start_frames: 6400
  update_every_frames: 4
  updates_in_a_row: 1
  target_every_frames: 32000
  double_q: true
  block_updates: 10
  head_gradient_scale: 1.0
  act_with_target: false
imputation:
  strategy: scipy
  jacobian: true
  workers: 0
eval:
  every_frames: 400000
  frames: 500000
  episodes: 50
  epsilon: 0.001
  noise: false
  num_envs: 25
checkpoint:
  every_frames: 50000
  keep_every_frames: null
  keep_replay: true
log:
  every_frames: 10000
  progress: true
wandb:
  project: null
  entity: null
  group: null
given:
  keys:
  - eval.episodes
  - eval.num_envs
  - frames
  - game
  - threads
  groups:
    agent: der_dopamine
  implied: []
  in_files: []
  bases: {}
first_format: 3
