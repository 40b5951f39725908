"""Reading the trainer's state as format 1 stored it."""

from collections.abc import Mapping
from typing import Any

import torch


def upgraded(state: Mapping[str, Any], new_context: dict[str, Any]) -> Mapping[str, Any]:
    """Format 1 had one optimiser, no extensions, and none of the agent's buffers."""
    if "context" in state:
        return state
    weights, learner = dict(state["weights"]), state["learner"]
    targets = dict(learner["targets"]["tensors"], is_staged=learner["targets"]["is_staged"])
    staged = dict(targets["staged"])
    staged["bootstrap_reward"] = staged.pop("reward")
    block = dict(targets["block"])
    block["target"] = torch.stack([block.pop("target_values"), block.pop("target_weights")], 1)
    learner = {
        "updates": learner["updates"],
        "optimizers": {"network": weights.pop("optimizer")},
        "averages": learner["averages"] | targets.pop("averages"),
        "targets": targets | {"staged": staged, "block": block},
    }
    return {**state, "weights": weights, "learner": learner, "context": new_context}
