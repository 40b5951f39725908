# What the papers' recipes for Atari 100k share.
# They play one environment, as the papers do: in so short a run, that number can change a score a lot.
defaults: [_plain, atari100k]
network:
  dueling: true
learning:
  double_q: true
