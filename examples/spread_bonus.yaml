extensions:
  bonus:
    _target_: spread_bonus.SpreadBonus
    scale: 1.0
    half_life_frames: 1_000_000
