seed: 0
workers: 2
games: [CartPole-v1]
updates: 4000
seeds: 10
evaluations: 60
step_sizes: fourier_cartpole/search/search.csv
cartpole_orders: [1, 2, 3, 4]
acrobot_orders: [2]
