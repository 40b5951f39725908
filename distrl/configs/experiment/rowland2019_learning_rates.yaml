# The learning-rate search of Rowland et al. 2019, Appendix D.2, which chose 5e-5.
# The appendix names neither its six games nor a number of seeds, so both are our choice.
agents: [er_dqn]
games: [asterix, breakout, pong, qbert, seaquest, space_invaders]
seeds: 1
preset: paper
sweep:
  optimizer.lr: [1.0e-5, 3.0e-5, 5.0e-5, 7.0e-5, 1.0e-4]
