seed: 0
workers: 1
games: [CartPole-v1]
updates: 10000
seeds: 10
evaluations: 20
step_sizes: networks_cartpole/search/search.csv
