defaults: [iqn, /recipe/btr]
agent:
  name: btr
  num_levels: 8
  num_acting_levels: 8
default_preset: sticky
