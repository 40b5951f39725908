# Rainbow less one part at a time, after Hessel et al. 2018, who used all 57 games.
agents: [c51]
recipe: rainbow
games: atari5
seeds: 3
variants:
  full: {}
  no double Q: {learning.double_q: false}
  no priorities: {replay.prioritized: false}
  no dueling: {network.dueling: false}
  no multi-step: {replay.n_step: 1}
  no distribution: {agent: dqn}
  no noise: # It explores ε-greedily instead, on a schedule of our choice.
    network.noisy: false
    exploration: {initial_epsilon: 1.0, final_epsilon: 0.01, decay_frames: 250_000}
    eval.epsilon: 0.001
