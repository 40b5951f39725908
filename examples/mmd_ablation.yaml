agents: [mmd_dqn.yaml]
games: [CartPole-v1, Acrobot-v1]
seeds: 2
variants:
  full: {}
  narrow kernel: {agent.bandwidths: [1.0]}
  wide kernel: {agent.bandwidths: [1000.0]}
  5 particles: {agent.num_particles: 5}
  one-step: {replay.n_step: 1}
  prioritised: {replay.prioritized: true}
halving:
  frames: [20_000, 40_000]
  keep: 0.33
