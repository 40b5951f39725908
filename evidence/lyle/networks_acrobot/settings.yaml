seed: 0
workers: 1
games: [Acrobot-v1]
updates: 20000
seeds: 10
evaluations: 20
step_sizes: networks_acrobot/search/search.csv
