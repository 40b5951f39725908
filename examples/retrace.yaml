replay.n_step: 1
extensions:
  retrace: {_target_: retrace.Retrace, steps: 12, trace_decay: 1.0, epsilon: 0.05}
