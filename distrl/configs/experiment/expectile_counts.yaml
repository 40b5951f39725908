# How many expectiles does ER-DQN need? Rowland et al. 2019 use 11. The other counts are our choice.
agents: [er_dqn]
games: atari5
seeds: 3
variants:
  11 expectiles: {}
  3 expectiles: {agent.num_expectiles: 3}
  5 expectiles: {agent.num_expectiles: 5}
  21 expectiles: {agent.num_expectiles: 21}
  51 expectiles: {agent.num_expectiles: 51}
