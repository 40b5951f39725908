"""The files from which a policy is loaded, made from the trainer's state."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from distrl.configs.schema import Config
from distrl.stored.run_folder import extras_file
from distrl.system.paths import write_atomically
from distrl.system.tensor_files import serialise
from distrl.training.build import acts_on_own_state


def write_model(file: Path, state: Mapping[str, Any], config: Config) -> None:
    """Writes the acting network, and a second file if a user's agent or extension has state of its own."""
    if acts_on_own_state(config) and state["context"]:
        write_atomically(extras_file(file), serialise(portable(state["context"])))
    network = state["weights"]["target" if config.learning.act_with_target else "online"]
    write_atomically(file, serialise(portable(network)))


def portable(state: Any) -> Any:
    """The copies hold only their own numbers, and not the whole vector of which a weight is a view."""
    if isinstance(state, Mapping):
        return {name: portable(part) for name, part in state.items()}
    return state.to("cpu", memory_format=torch.contiguous_format, copy=True)
