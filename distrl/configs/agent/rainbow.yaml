# Hessel et al. 2018
defaults: [c51, /recipe/rainbow]
agent:
  name: rainbow
recipe: null # Run folders and tables call an agent that builds on this one by its own name alone.
