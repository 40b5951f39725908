# A tenth of the rewards needs a tenth of the support.
learning.reward_scale: 0.1
under:
  c51: &support {agent.min_return: -10.0, agent.max_return: 10.0}
  s51: *support
  hl_gauss: *support
