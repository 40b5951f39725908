"""The training step: the actor, the learner and its update, and the wrappers that make them fast."""
