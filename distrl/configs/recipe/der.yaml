# Data-Efficient Rainbow (van Hasselt et al. 2019)
defaults: [_100k, /network/patches]
recipe: der
network:
  noisy: true
replay:
  n_step: 20
  prioritized: true
under:
  control: {defaults: [control]}
  minatar: {defaults: [minatar]}
  # The paper explores by noise alone. That is too weak for statistics that are returns and not logits:
  # ER-DQN then never sees a reward in some games. So the other agents keep their random actions.
  c51: {exploration.initial_epsilon: 0.0, exploration.final_epsilon: 0.0}
