# Lyle et al., Figures 1 and 2: DQN-, C51- and S51-lite with Fourier features on CartPole and Acrobot
seed: 0
games: [Acrobot-v1]
updates: 5000
seeds: 5
evaluations: 20
step_sizes: fourier_acrobot/search/search.csv
cartpole_orders: [1, 2, 3, 4]
acrobot_orders: [4]
