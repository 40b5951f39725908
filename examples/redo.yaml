extensions:
  redo: {_target_: redo.ReDo, every_updates: 1000, threshold: 0.1}
