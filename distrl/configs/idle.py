"""Which keys do nothing in a config, because another setting turns them off."""

from collections.abc import Iterator

from distrl.configs.checks import own_optimizers
from distrl.configs.games import is_gymnasium_id
from distrl.configs.schema import Config

_IMPORTANCE = "replay.initial_importance replay.final_importance replay.importance_frames"
_OF_REPLAY = (
    "replay.capacity replay.n_step learning.batch_size learning.update_every_frames "
    "learning.updates_in_a_row learning.target_every_frames learning.block_updates"
)
_OF_ROLLOUTS = "rollout.epochs rollout.minibatches rollout.trace_decay rollout.draws"
_ATARI_ONLY = (
    "env.frame_size env.max_pool env.sticky_actions env.max_noops env.full_action_space "
    "env.life_loss_ends_return env.life_loss_blanks_stack"
)
_OPTIMIZERS_THAT_READ = {
    "beta1": {"adam", "radam"},
    "beta2": {"adam", "radam"},
    "decay": {"rmsprop"},
    "eps": {"adam", "radam", "rmsprop"},
}
# By class: an argument, its value, and the arguments that this value turns off.
_ARGUMENTS: dict[str, list[tuple[str, object, str]]] = {
    "distrl.agents.ERDQN": [("spacing", "midpoints", "lowest_level")],
    "distrl.agents.NaiveERDQN": [("spacing", "midpoints", "lowest_level")],
    "distrl.agents.MunchausenDQN": [("scale", 0, "least_bonus")],
    "distrl.extensions.Munchausen": [("scale", 0, "least_bonus online_bonus")],
    "distrl.extensions.SharedNoiseMunchausen": [("scale", 0, "least_bonus online_bonus")],
    "distrl.extensions.Resets": [("keep", 0, "shrunk"), ("shrunk", [], "keep")],
    "distrl.extensions.SelfPrediction": [("weight", 0, "steps batch_norm xavier")],
}


def idle_keys(config: Config) -> dict[str, str]:
    """Each idle key, with the setting that turns it off. `config` has passed `check_config`."""
    rules = (
        *_of_switches(config),
        *_of_target_network(config),
        *_of_optimizers(config),
        *_of_classes(config),
    )
    return {key: setting for holds, setting, keys in reversed(rules) if holds for key in keys.split()}


def _of_switches(config: Config) -> Iterator[tuple[bool, str, str]]:
    """Each rule is whether it holds, the setting, and the keys that it turns off."""
    network, replay, exploration = config.network, config.replay, config.exploration
    yield config.rollout.steps is not None, f"rollout.steps={config.rollout.steps}", _OF_REPLAY
    yield config.rollout.steps is None, "rollout.steps=null", _OF_ROLLOUTS
    yield config.rollout.trace_decay == 0, "rollout.trace_decay=0", "rollout.draws"
    yield network.xavier, "network.xavier=true", "network.he_normal"
    yield not network.hidden, "network.hidden=[]", "network.gelu"
    yield not network.noisy, "network.noisy=false", "network.noisy_sigma eval.noise"
    yield not network.dueling, "network.dueling=false", "network.shared_hidden"
    yield not network.hidden, "network.hidden=[]", "network.shared_hidden"
    yield not replay.prioritized, "replay.prioritized=false", f"replay.priority_exponent {_IMPORTANCE}"
    yield replay.priority_exponent == 0, "replay.priority_exponent=0", _IMPORTANCE
    yield (
        replay.initial_importance == replay.final_importance,
        "replay.initial_importance equal to replay.final_importance",
        "replay.importance_frames",
    )
    yield (
        exploration.initial_epsilon == exploration.final_epsilon,
        f"exploration.initial_epsilon and exploration.final_epsilon both {exploration.final_epsilon:g}",
        "exploration.decay_frames exploration.exponential"
        + " exploration.stop_frames" * (exploration.final_epsilon == 0),
    )
    yield (
        not config.env.life_loss_ends_return,
        "env.life_loss_ends_return=false",
        "env.life_loss_blanks_stack",
    )
    yield config.eval.episodes is not None, f"eval.episodes={config.eval.episodes}", "eval.frames"
    yield config.wandb.project is None, "wandb.project=null", "wandb.entity wandb.group"
    yield not is_gymnasium_id(config.game), f"game={config.game}, an Atari game", "env.any_box_is_image"
    yield is_gymnasium_id(config.game), f"game={config.game}, which is no Atari game", _ATARI_ONLY


def _of_target_network(config: Config) -> Iterator[tuple[bool, str, str]]:
    learning, classes = (
        config.learning,
        {name: one.get("_target_") for name, one in config.extensions.items()},
    )
    movers = [name for name, target in classes.items() if target == "distrl.extensions.MovingTarget"]
    for name in movers:
        keys = "learning.target_every_frames learning.block_updates"
        yield True, f"extensions.{name}, which moves the target network after every update", keys
    # Each of these makes an update's targets depend on the update before it.
    yield learning.double_q, "learning.double_q=true", "learning.block_updates"
    yield config.replay.prioritized, "replay.prioritized=true", "learning.block_updates"
    yield config.network.noisy, "network.noisy=true", "learning.block_updates"


def _of_optimizers(config: Config) -> Iterator[tuple[bool, str, str]]:
    own = own_optimizers(config)
    for key, readers in _OPTIMIZERS_THAT_READ.items():
        heirs = {one.name for name, one in own.items() if key not in config.extensions[name]["optimizer"]}
        is_unread = not readers & {config.optimizer.name, *heirs}
        yield is_unread, f"optimizer.name={config.optimizer.name}", f"optimizer.{key}"
        for name, one in own.items():
            prefix = f"extensions.{name}.optimizer"
            yield one.name not in readers, f"{prefix}.name={one.name}", f"{prefix}.{key}"


def _of_classes(config: Config) -> Iterator[tuple[bool, str, str]]:
    sections = {"agent": config.agent} | {
        f"extensions.{name}": one for name, one in config.extensions.items()
    }
    for prefix, section in sections.items():
        for argument, value, idle in _ARGUMENTS.get(str(section.get("_target_")), []):
            keys = " ".join(f"{prefix}.{name}" for name in idle.split())
            yield section.get(argument) == value, f"{prefix}.{argument}={value}", keys
