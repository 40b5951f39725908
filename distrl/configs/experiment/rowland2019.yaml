# The comparison of Rowland et al. 2019, Table 1: 684 runs of 200M frames.
agents: [dqn, qr_dqn_1, er_dqn_naive, er_dqn]
games: atari57
seeds: 3
preset: paper
