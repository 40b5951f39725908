# What the papers' recipes for Atari 100k share.
defaults: [_plain, atari100k]
network:
  dueling: true
learning:
  double_q: true
