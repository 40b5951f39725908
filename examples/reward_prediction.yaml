extensions:
  reward:
    _target_: reward_prediction.RewardPrediction
    weight: 0.5
    optimizer: {lr: 1.0e-3} # For its own parameters. The keys left out are the run's.
