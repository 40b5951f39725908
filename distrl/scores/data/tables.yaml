# The published tables. Each has its scores in NAME.csv. Where two tables hold the same agent, the report
# draws the one that comes first.
rowland2019:
  citation: Rowland et al. 2019, Statistics and Samples in Distributional Reinforcement Learning, Table 1
  protocol: paper
  frames: 200_000_000
  seeds: 3
  provenance: >-
    Read from the paper. That its "max test score" is the mean over seeds of each seed's best evaluation is
    inferred.
bellemare2017:
  citation: Bellemare et al. 2017, A Distributional Perspective on Reinforcement Learning
  protocol: paper
  frames: 200_000_000
  provenance: >-
    The majority of public transcriptions, not read from the paper. They disagree on riverraid, up_n_down and
    yars_revenge for dqn, and on the 18 games from riverraid to zaxxon for double_dqn.
dabney2017:
  citation: Dabney et al. 2017, Distributional Reinforcement Learning with Quantile Regression
  protocol: paper
  frames: 200_000_000
  provenance: >-
    The majority of public transcriptions, not read from the paper. Its qr_dqn_1 is higher than that of
    rowland2019, with which DQN Zoo's replication agrees.
dabney2018:
  citation: Dabney et al. 2018, Implicit Quantile Networks for Distributional Reinforcement Learning
  protocol: paper
  frames: 200_000_000
  provenance: The majority of public transcriptions, not read from the paper. They disagree on frostbite.
hessel2018:
  citation: "Hessel et al. 2018, Rainbow: Combining Improvements in Deep Reinforcement Learning"
  protocol: paper
  frames: 200_000_000
  provenance: The majority of public transcriptions, not read from the paper.
mnih2015:
  citation: Mnih et al. 2015, Human-level control through deep reinforcement learning
  protocol: paper except env.max_game_frames=18000
  frames: 200_000_000
  provenance: The majority of public transcriptions, not read from the paper. Games were cut at five minutes.
