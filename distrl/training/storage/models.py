"""The files from which a policy is loaded, made from the trainer's state."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from distrl.build import acts_on_own_state
from distrl.configs.schema import Config
from distrl.networks.weights import portable
from distrl.runs.files import write_atomically
from distrl.runs.folder import extras_file
from distrl.tensor_files import serialise


def write_model(file: Path, state: Mapping[str, Any], config: Config) -> None:
    """Writes the acting network, and a second file if a user's agent or extension has state of its own."""
    if acts_on_own_state(config) and state["context"]:
        write_atomically(extras_file(file), serialise(_portable(state["context"])))
    network = state["weights"]["target" if config.learning.act_with_target else "online"]
    write_atomically(file, serialise(portable(network)))


def _portable(state: Mapping[str, Any]) -> dict[str, Any]:
    return {name: portable(part) if isinstance(part, Mapping) else part.cpu() for name, part in state.items()}
