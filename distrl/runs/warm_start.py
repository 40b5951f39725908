"""Starting a run from another run's network. Only that run's settings and tensors are read."""

from dataclasses import asdict
from hashlib import sha256
from typing import Any, NamedTuple

from torch import Tensor

from distrl.configs.schema import Config
from distrl.configs.stored import foreign_classes, run_config
from distrl.envs import Emulators
from distrl.errors import DistrlError
from distrl.stored import RunFolder
from distrl.stored.kept import find_network
from distrl.stored.settings import flatten
from distrl.system.paths import from_home, write_atomically
from distrl.system.tensor_files import deserialise, readable, serialise
from distrl.training.build import build_agent, build_network

Model = dict[str, Tensor]

# With another value of one of these, the head computes something else, or predicts another return.
_MEANING_KEYS = (
    *("network.gelu", "network.rescale", "learning.discount", "learning.reward_scale"),
    *("env.reward_clip", "env.frame_skip", "env.life_loss_ends_return"),
)


class Origin(NamedTuple):
    run_dir: str
    frames: int
    sha256: str
    head_left_because: str | None

    def __str__(self) -> str:
        source = f"the network of {self.run_dir} at {self.frames:,} frames"
        if self.head_left_because is None:
            return f"starting from {source}"
        return f"starting from the encoder of {source}, with a new head: {self.head_left_because}"


def kept_warm_start(config: Config, emulators: Emulators, folder: RunFolder) -> tuple[Origin, Model]:
    """Keeps a copy of the warm start, so that a run killed before its first checkpoint needs no origin."""
    if not folder.origin_file.exists():
        origin, model = warm_start(config, emulators)
        write_atomically(folder.origin_file, serialise({"origin": origin._asdict(), "network": model}))
    with readable(folder.origin_file):
        kept = deserialise(folder.origin_file.read_bytes())
        return Origin(**kept["origin"]), kept["network"]


def warm_start(config: Config, emulators: Emulators) -> tuple[Origin, Model]:
    """Returns the run's first weights, with whatever fits of the network that `init_from` names."""
    folder = RunFolder(from_home(str(config.init_from)))
    try:
        folder.check_readable()
        theirs = run_config(folder)
        network = find_network(folder, config.init_checkpoint, "init_checkpoint")
    except DistrlError as error:
        raise DistrlError(f"init_from: {error}") from None
    ours = build_network(config, build_agent(config), emulators).state_dict()
    with readable(network.file):
        content = network.file.read_bytes()
        model = {
            name: tensor for name, tensor in dict(deserialise(content)).items() if isinstance(tensor, Tensor)
        }
        torso_misfit, head_misfit = (_misfit(ours, model, part) for part in ("torso.", "head."))
    if torso_misfit := torso_misfit or _other_encoder(config, theirs):
        cure = "Give this run the network.torso of that run's config.yaml"
        if config.network.torso == theirs.network.torso:
            cure = f"Its observations, of {theirs.game}, have another shape: choose a run where they match"
        raise DistrlError(f"init_from: the encoder of {folder.path} does not fit ({torso_misfit}). {cure}")
    reason = _other_meaning(config, theirs) or head_misfit
    taken = {
        name: tensor
        for name, tensor in model.items()
        if name in ours and (not reason or name.startswith("torso."))
    }
    if not taken:
        raise DistrlError(
            f"init_from: {folder.path} has no weights in its encoder, and its head does not fit: {reason}"
        )
    return Origin(str(folder.path), network.frames, sha256(content).hexdigest(), reason), {**ours, **taken}


def _other_encoder(ours: Config, theirs: Config) -> str | None:
    """Returns a setting under which the same weights compute something else. Only ours are known to."""
    if any("network.torso" in foreign_classes(one) for one in (ours, theirs)):
        return None
    for key in sorted(ours.network.torso | theirs.network.torso):
        here, there = (one.network.torso.get(key) for one in (ours, theirs))
        if here != there and (here or there):  # An option that is left out is off.
            return f"network.torso.{key} is {there} there and {here} here"
    return None


def _other_meaning(ours: Config, theirs: Config) -> str | None:
    """Returns why the other run's outputs mean something else even if their shape fits, or None."""
    if (ours.game, ours.env.full_action_space) != (theirs.game, theirs.env.full_action_space):
        return f"the old head is for the actions of {theirs.game}"
    if _statistics(ours) != _statistics(theirs):
        return f"the old head predicts the statistics of {theirs.agent['name']}, as it was set up there"
    here, there = (flatten(asdict(one)) | _return_changers(one) for one in (ours, theirs))
    of_game = [key for key in here | there if key.startswith("env.kwargs.")]  # They may change the rewards.
    for key in (*_MEANING_KEYS, *of_game, *_return_changers(ours), *_return_changers(theirs)):
        if here.get(key) != there.get(key):
            return f"the old head was trained with another {key}"
    return None


def _return_changers(config: Config) -> dict[str, Any]:
    """Returns the shipped extensions that add to the rewards or change the discount."""
    return {
        f"extensions.{name}": section
        for name, section in config.extensions.items()
        if str(section.get("_target_")).endswith("Munchausen") or section.get("key") in _MEANING_KEYS
    }


def _statistics(config: Config) -> dict[str, Any]:
    """Returns the agent's settings, less those of its loss alone."""
    return {
        key: value for key, value in config.agent.items() if key not in ("name", "kappa", "huber_threshold")
    }


def _misfit(ours: Model, theirs: Model, part: str) -> str | None:
    for name in sorted(name for name in ours | theirs if name.startswith(part)):
        here, there = (list(one[name].shape) if name in one else "missing" for one in (ours, theirs))
        if here != there:
            return f"{name} is {there} there and {here} here"
    return None
