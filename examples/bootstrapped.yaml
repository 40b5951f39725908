agent: {_target_: bootstrapped.Ensemble, num_heads: 10}
extensions:
  heads: {_target_: bootstrapped.HeadPerEpisode, share: 0.5}
