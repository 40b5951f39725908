"""Every config key, with its type, its meaning, its range and the papers' value as the default."""

from dataclasses import dataclass, field, replace
from typing import Any

from distrl.configs.games import is_gymnasium_id


def key(default: Any, meaning: str, **limits: Any) -> Any:
    """A field. Limits are `least`, `above`, `most`, `below` and `choices`; `auto=True` also admits "auto"."""
    metadata = {"meaning": meaning, "limits": limits}
    if isinstance(default, list | dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass
class EnvConfig:
    frame_skip: int = key(4, "frames for which an action is repeated: one step", least=1, most=100)
    frame_stack: int = key(4, "steps' frames in an observation", least=1, most=64)
    frame_size: int = key(84, "side of the grey, square frame in pixels", least=8, most=210)
    max_pool: bool = key(True, "take the maximum of a step's last two frames")
    sticky_actions: float = key(0.0, "chance each frame that the last action repeats", least=0, below=1)
    max_noops: int = key(30, "most no-op frames at an episode's start", least=0, most=1000)
    full_action_space: bool = key(False, "offer all 18 actions, not the game's minimal set")
    mode: int | None = key(None, "one of the Atari game's own variations", least=0)
    difficulty: int | None = key(None, "a setting of the console's difficulty switches", least=0)
    life_loss_ends_return: bool = key(True, "give a lost life discount 0; the episode plays on")
    life_loss_blanks_stack: bool = key(False, "after such a lost life, blank the frames before it")
    max_game_frames: int = key(
        108_000, "truncate an episode here, which still bootstraps", least=1, most=10**9
    )
    reward_clip: float | None = key(1.0, "learn from rewards clipped to ± this; scores stay raw", above=0)
    any_box_is_image: bool = key(False, "round any bounded 2-D or 3-D Box to bytes, as distrl 0.2.0 did")
    reseed_every_frames: int = key(
        100_000, "frames before an environment is reseeded; fewer make resuming faster", least=1
    )
    threads: int | str = key("auto", "threads that step the environments", least=1, most=1024, auto=True)
    kwargs: dict[str, Any] = key({}, "arguments for `gymnasium.make`")

    @property
    def is_variation(self) -> bool:
        return self.mode is not None or self.difficulty is not None


@dataclass
class NetworkConfig:
    torso: dict[str, Any] = key({}, "the torso's class (`_target_`) and its arguments")
    hidden: list[int] = key([512], "widths of the head's ReLU layers", least=1, most=65_536)
    bias: str = key("separate", "the output layer's bias", choices=("separate", "shared", "none"))
    zero_output: bool = key(False, "start the output layer at 0, not at random")
    dueling: bool = key(False, "split the head into value and advantage streams")
    shared_hidden: bool = key(False, "split the duelling streams only after the hidden layers")
    noisy: bool = key(False, "explore with factorised noisy layers in the head")
    noisy_sigma: float = key(0.1, "σ₀, the noisy layers' initial scale", above=0)
    layer_norm: bool = key(False, "put LayerNorm before each activation of the head, `Nature` and `MLP`")
    gelu: bool = key(False, "use GELU in the head, not ReLU")
    rescale: bool = key(False, "stretch each observation's features to [0, 1]")
    xavier: bool = key(False, "start layers as Xavier-uniform, except noisy ones, Hadamax's and yours")
    he_normal: bool = key(False, "start hidden layers as He-normal, except Hadamax's and your own")


@dataclass
class OptimizerConfig:
    name: str = key(
        "adam", "`rmsprop` is centred, with ε inside the root", choices=("adam", "radam", "rmsprop", "sgd")
    )
    lr: float = key(5e-5, "learning rate", above=0)
    eps: float = key(0.01 / 32, "the optimiser's ε", above=0)
    beta1: float = key(0.9, "Adam's decay of the mean gradient", least=0, below=1)
    beta2: float = key(0.999, "Adam's decay of the mean squared gradient", least=0, below=1)
    decay: float = key(0.95, "RMSProp's decay of both means", least=0, below=1)
    max_grad_norm: float | None = key(10.0, "clip the gradient to this norm", above=0)
    weight_decay: float = key(0.0, "decoupled, as in AdamW; biases are spared", least=0)


@dataclass
class ExplorationConfig:
    initial_epsilon: float = key(1.0, "chance of a random action until learning starts", least=0, most=1)
    final_epsilon: float = key(0.01, "chance of a random action after the decay", least=0, most=1)
    decay_frames: int = key(4_000_000, "length of the decay, from the start of learning", least=1)
    exponential: bool = key(False, "decay by a factor of e in every `decay_frames`, not linearly")
    stop_frames: int | None = key(None, "take no random action after this many frames", least=1)


@dataclass
class ReplayConfig:
    capacity: int = key(1_000_000, "transitions kept", least=1, most=10**9)
    n_step: int = key(1, "steps of reward before the bootstrap", least=1, most=1000)
    prioritized: bool = key(False, "sample transitions by their last loss")
    priority_exponent: float = key(0.5, "sampling chance ∝ loss to this power", least=0, most=1)
    initial_importance: float = key(0.4, "first exponent of the importance weights", least=0, most=1)
    final_importance: float = key(1.0, "last exponent of the importance weights", least=0, most=1)
    importance_frames: int = key(200_000_000, "frames over which that exponent rises", least=1)


@dataclass
class RolloutConfig:
    steps: int | None = key(
        None, "learn from each rollout of this many steps, and not from a replay buffer", least=1, most=1024
    )
    epochs: int = key(2, "passes over a rollout", least=1, most=100)
    minibatches: int = key(32, "gradient steps in a pass", least=1, most=1000)
    trace_decay: float = key(0.65, "λ; 0 gives one-step targets", least=0, most=1)
    draws: int | None = key(
        1, "n-step returns drawn for a target; null takes the exact mixture", least=1, most=64
    )


@dataclass
class LearningConfig:
    discount: float = key(0.99, "γ", least=0, most=1)
    reward_scale: float = key(1.0, "factor on the clipped rewards, and so on predicted returns", above=0)
    batch_size: int = key(32, "transitions in a gradient step", least=1, most=65_536)
    start_frames: int = key(200_000, "frames played before learning starts", least=1)
    update_every_frames: int = key(16, "frames between gradient steps, which sets the replay ratio", least=1)
    updates_in_a_row: int = key(
        1, "gradient steps each time, which multiplies the replay ratio", least=1, most=1000
    )
    target_every_frames: int = key(40_000, "frames between target syncs", least=1)
    double_q: bool = key(False, "let the online network choose the next action")
    block_updates: int = key(
        10, "most gradient steps whose targets are computed together", least=1, most=1000
    )
    head_gradient_scale: float = key(1.0, "factor on the gradient that the head passes to the torso", least=0)
    act_with_target: bool = key(False, "play with the target network, which `model.pt` then holds")

    def updates_by(self, frames: int) -> int:
        return max(frames - self.start_frames, 0) // self.update_every_frames * self.updates_in_a_row


@dataclass
class ImputationConfig:
    strategy: str = key("scipy", "set by `imputation=`", choices=("scipy", "closed_form"))
    jacobian: bool = key(True, "give SciPy the analytic Jacobian; false is the paper's bare call")
    workers: int | str = key("auto", "SciPy processes; 0 solves in the trainer", least=0, most=512, auto=True)


@dataclass
class EvalConfig:
    every_frames: int = key(1_000_000, "training frames between evaluations", least=1)
    frames: int = key(500_000, "start no evaluation episode after this many frames", least=1)
    episodes: int | None = key(None, "play exactly this many episodes instead", least=1)
    epsilon: float = key(0.001, "chance of a random action in evaluation", least=0, most=1)
    noise: bool = key(True, "keep the noisy layers' noise on in evaluation")
    num_envs: int = key(8, "environments that evaluate", least=1, most=1024)


@dataclass
class CheckpointConfig:
    every_frames: int = key(1_000_000, "frames between checkpoints", least=1)
    keep_every_frames: int | None = key(
        None, "keep a network this often, beside the best and the last", least=1
    )
    keep_replay: bool = key(True, "keep a finished run's replay buffer, so that `frames` can be raised")


@dataclass
class LogConfig:
    every_frames: int = key(50_000, "frames between TensorBoard points and plain progress lines", least=1)
    progress: bool = key(True, "show the summary and progress")


@dataclass
class WandbConfig:
    project: str | None = key(None, "send the run's metrics to this Weights & Biases project")
    entity: str | None = key(None, "the project's team, if not your default one")
    group: str | None = key(None, "the runs' group; in a sweep, by default its folder's name")


@dataclass
class Given:
    """What the user chose, on the command line or in their own YAML files. The rest are defaults."""

    keys: list[str] = field(default_factory=list)
    groups: dict[str, str] = field(default_factory=dict)
    implied: list[str] = field(default_factory=list)  # Keys that the game's id has set.
    in_files: list[str] = field(default_factory=list)  # Those of `keys` that were not typed.
    bases: dict[str, list[str]] = field(default_factory=dict)  # By group, what their file builds on.


@dataclass
class Config:
    agent: dict[str, Any] = key({}, "the agent's name, class (`_target_`) and arguments")
    game: str = key("pong", "an Atari game in any usual spelling, a Gymnasium id, or `module:Id`")
    recipe: str | None = key(None, "how the statistics are learnt, if not as the agent's paper does")
    extensions: dict[str, Any] = key({}, "by name, each extension's class (`_target_`) and arguments")
    preset: str = key("paper", "the protocol")
    seed: int = key(0, "decides all of the run's randomness", least=0, most=2**63 - 1)
    frames: int = key(200_000_000, "emulator frames to train for", least=1)
    num_envs: int = key(
        8, "environments; changes no ratio or schedule, but a rollout's size", least=1, most=1024
    )
    run_dir: str | None = key(None, "the run folder; by default runs/GAME/AGENT-PRESET-seedSEED")
    init_from: str | None = key(None, "a run folder whose network this run starts from")
    init_checkpoint: str = key("last", "which of that run's networks: `best`, `last` or a frame count")
    device: str = key("auto", "`cpu`, `cuda` or `cuda:N`; `auto` takes a GPU if there is one")
    precision: str = key("auto", "`auto` is bf16 where it is fast", choices=("auto", "fp32", "bf16"))
    threads: int | str = key("auto", "PyTorch's CPU threads", least=1, most=1024, auto=True)
    deterministic: bool = key(True, "use repeatable GPU kernels; false is a little faster")
    compile: bool | str = key("auto", "compile the update; `auto` does on a GPU, unless the run is short")
    cuda_graphs: bool = key(True, "on a GPU, capture acting and updates as graphs; false runs them eagerly")
    import_dirs: list[str] = key([], "folders that hold your own agent's, network's or game's Python file")
    env: EnvConfig = field(default_factory=EnvConfig)
    network: NetworkConfig = field(default_factory=NetworkConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)
    exploration: ExplorationConfig = field(default_factory=ExplorationConfig)
    replay: ReplayConfig = field(default_factory=ReplayConfig)
    rollout: RolloutConfig = field(default_factory=RolloutConfig)
    learning: LearningConfig = field(default_factory=LearningConfig)
    imputation: ImputationConfig = field(default_factory=ImputationConfig)
    eval: EvalConfig = field(default_factory=EvalConfig)
    checkpoint: CheckpointConfig = field(default_factory=CheckpointConfig)
    log: LogConfig = field(default_factory=LogConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)
    given: Given | None = None  # No key: composing fills it in. Runs of format 1 lack it.
    first_format: int = 2  # No key: the run format that it began under. Before 3, it was not stored.

    @property
    def schedule(self) -> LearningConfig:
        """`learning`, with the sizes and periods that a rollout implies if there is one."""
        if self.rollout.steps is None:
            return self.learning
        period, updates = (
            self.rollout.steps * self.frames_per_round,
            self.rollout.epochs * self.rollout.minibatches,
        )
        return replace(
            self.learning,
            batch_size=self.rollout.steps * self.num_envs // self.rollout.minibatches,
            start_frames=max(self.learning.start_frames, self.frames_per_round),
            update_every_frames=period,
            updates_in_a_row=updates,
            block_updates=updates,
            target_every_frames=period,  # So targets come from the online network, as it was in playing.
        )

    @property
    def uses_scipy(self) -> bool:
        return bool(self.agent.get("uses_imputation")) and self.imputation.strategy == "scipy"

    @property
    def blanks_lost_lives(self) -> bool:
        has_lives = self.env.life_loss_ends_return and not is_gymnasium_id(self.game)
        return self.env.life_loss_blanks_stack and has_lives

    @property
    def frames_per_round(self) -> int:
        return self.num_envs * self.env.frame_skip
