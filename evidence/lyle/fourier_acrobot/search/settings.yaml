# Lyle et al., for Figures 1 to 3: the search for each agent's step size on CartPole and Acrobot
seed: 1000
games: [Acrobot-v1]
updates: 5000
seeds: 1
evaluations: 20
networks: [fourier]
cartpole_order: 4
acrobot_order: 4
