# The scores that ship in the package. Those with `curves` are in runs/NAME.csv.xz, the others in NAME.csv.
# `departures` are from the `preset`'s protocol. `stand_for` gives our name for an agent where theirs differs.
# `unlike_ours` says why a column is not our agent of that name.
# Where several suit a run, it is set beside the first.
dqn_zoo:
  title: DQN Zoo
  curves: true
  agents: [dqn, double_dqn, prioritized_dqn, c51, qr_dqn_1, iqn, rainbow]
  citation: Quan and Ostrovski 2020, DQN Zoo (Apache-2.0)
  frames: 200_000_000
  provenance: Rounded, from the copy in github.com/alherit/cr-dqn (MIT).
dopamine:
  title: Dopamine
  curves: true
  agents: [dqn, dqn_adam_mse, c51, dopamine_qr_dqn, dopamine_iqn, dopamine_rainbow]
  citation: Castro et al. 2018, Dopamine (Apache-2.0)
  preset: sticky
  departures: {returns: training}
  frames: 199_000_000
  provenance: >-
    Rounded, from its baselines/atari/data. They appear to be training returns. The dopamine_ agents are not
    the papers': all three have 3-step returns, and its Rainbow is only C51 with those and priorities.
btr:
  title: Clark et al.
  curves: true
  agents: [btr]
  citation: Clark et al., Beyond the Rainbow (MIT)
  preset: sticky
  departures: {eval.episodes: 100}
  frames: 200_000_000
  provenance: >-
    Rounded, from the authors' results: one curve a game, mostly of one seed. That it has no no-op starts is
    assumed.
atari100k:
  title: Atari 100k
  curves: true
  agents: [simple, der, otr, curl, drq, drq_eps, spr, bbf_rr2, bbf_rr8]
  stand_for: {der: der_dopamine, drq_eps: drq, drq: drq_original, bbf_rr2: bbf}
  unlike_ours:
    der: it is probably Dopamine's, with the Nature encoder, where ours has van Hasselt et al.'s smaller one
    drq: it explores at ε 0.1 and evaluates at 0.05, where ours, like DrQ(ε), uses 0.01 and 0.001
  citation: Agarwal et al. 2021, rliable (Apache-2.0), and for BBF Schwarzer et al. 2023
  preset: atari100k
  frames: 400_000
  provenance: >-
    Each run's final score, from the copy in github.com/RLE-Foundation/rllte (MIT) and a copy of BBF's release
    in google-research. Its der is probably Dopamine's, with the Nature encoder. bbf_rr2 and bbf_rr8 make 2
    and 8 updates a step.
vanhasselt2019:
  title: van Hasselt 2019
  agents: [der]
  citation: van Hasselt et al. 2019, When to Use Parametric Models in Reinforcement Learning
  preset: atari100k
  frames: 400_000
  provenance: >-
    Second-hand, from two public projects, and not read from the paper. One of them gives Frostbite as 886.8
    and drops the minus sign of Pong.
rowland2019:
  title: Rowland 2019
  agents: [qr_dqn_1, er_dqn_naive, er_dqn]
  citation: Rowland et al. 2019, Statistics and Samples in Distributional Reinforcement Learning, Table 1
  frames: 200_000_000
  seeds: 3
  provenance: >-
    Read from the paper. That its "max test score" is the mean over seeds of each seed's best evaluation is
    inferred.
bellemare2017:
  title: Bellemare 2017
  agents: [dqn, double_dqn, c51]
  citation: Bellemare et al. 2017, A Distributional Perspective on Reinforcement Learning
  frames: 200_000_000
  provenance: >-
    The majority of public transcriptions, not read from the paper. They disagree on River Raid, Up’n Down and
    Yars’ Revenge for dqn, and on the 18 games from River Raid to Zaxxon for double_dqn.
dabney2017:
  title: Dabney 2017
  agents: [qr_dqn_0, qr_dqn_1]
  citation: Dabney et al. 2017, Distributional Reinforcement Learning with Quantile Regression
  frames: 200_000_000
  provenance: >-
    The majority of public transcriptions, not read from the paper. Its qr_dqn_1 is higher than that of
    rowland2019, with which DQN Zoo's replication agrees.
dabney2018:
  title: Dabney 2018
  agents: [iqn]
  citation: Dabney et al. 2018, Implicit Quantile Networks for Distributional Reinforcement Learning
  frames: 200_000_000
  provenance: The majority of public transcriptions, not read from the paper. They disagree on Frostbite.
hessel2018:
  title: Hessel 2018
  agents: [rainbow]
  citation: "Hessel et al. 2018, Rainbow: Combining Improvements in Deep Reinforcement Learning"
  frames: 200_000_000
  provenance: The majority of public transcriptions, not read from the paper.
mnih2015:
  title: Mnih 2015
  agents: [dqn]
  citation: Mnih et al. 2015, Human-level control through deep reinforcement learning
  departures: {env.max_game_frames: 18000}
  frames: 200_000_000
  provenance: The majority of public transcriptions, not read from the paper. Episodes were cut at five minutes.
