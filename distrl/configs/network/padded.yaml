# The Nature network as Dopamine has it: 7,744 features, not 3,136.
defaults: [nature]
network:
  torso:
    paddings: [2, 2, 1]
