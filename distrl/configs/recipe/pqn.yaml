# Parallelised Q-Network (Gallici et al. 2024)
# Each state is imputed once, whereas a replay buffer's states are imputed about eight times each.
defaults: [_plain]
recipe: pqn
num_envs: 128
network:
  layer_norm: true
  he_normal: true
rollout: {steps: 32, epochs: 2, minibatches: 32, trace_decay: 0.65}
learning:
  start_frames: 1
optimizer: {name: radam, lr: 2.5e-4, eps: 1.0e-8}
exploration:
  final_epsilon: 0.001
  decay_frames: 20_000_000
under:
  # These two learn only the target's mean, and that of the whole mixture is the scalar λ-return.
  dqn: {rollout.draws: null}
  hl_gauss: {rollout.draws: null}
  control:
    defaults: [/network/mlp, _scaled_rewards]
    num_envs: 32
    network: {torso.widths: [256], hidden: [256], he_normal: false}
    rollout: {steps: 64, epochs: 4, minibatches: 16, trace_decay: 0.95}
    optimizer.lr: 1.0e-4
    exploration: {final_epsilon: 0.2, decay_frames: 100_000}
    extensions.decay: &decay
      {_target_: distrl.extensions.Anneal, key: optimizer.lr, final: 0.0, over_frames: "${frames}", shape: linear}
  minatar:
    defaults: [/network/grid]
    optimizer.lr: 5.0e-4
    exploration: {final_epsilon: 0.05, decay_frames: 1_000_000}
    extensions.decay: *decay
  quick: # Our choice, like the two below.
    defaults: [/network/small]
    num_envs: 16
    rollout: {steps: 32, epochs: 2, minibatches: 8}
    optimizer.lr: 5.0e-4
    exploration: {final_epsilon: 0.01, decay_frames: 200_000}
  atari100k:
    rollout: {steps: 128, epochs: 4, minibatches: 4}
    exploration: {final_epsilon: 0.01, decay_frames: 40_000}
  smoke:
    rollout: {steps: 8, minibatches: 2}
