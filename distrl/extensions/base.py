"""What an extension is, and what it is given."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any, ClassVar, NamedTuple

import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from distrl.agents.base import Agent, Bootstrap
from distrl.configs.schema import Config
from distrl.maths import Particles
from distrl.networks import Network
from distrl.networks.linear import without_noise
from distrl.networks.weights import Weights
from distrl.replay import Transitions
from distrl.runs.settings import flatten
from distrl.state import TensorState

_SCHEDULABLE = ("optimizer.lr", "learning.discount", "replay.n_step")


class Batch(NamedTuple):
    """`Transitions`, and the L = `Extension.later_steps` steps that follow each observation."""

    observation: Tensor  # [B, stack, ...]
    action: Tensor  # [B]
    reward: Tensor  # [B]
    discount: Tensor  # [B]
    next_observation: Tensor  # [B, stack, ...]; n steps on
    slot: Tensor  # [B]
    later_observations: Tensor  # [B, L, stack, ...]
    later_actions: Tensor  # [B, L]; each leads to the observation beside it
    later_valid: Tensor  # [B, L]; false from a termination, a lost life or the next game on


class Update(NamedTuple):
    """What the agent's own loss has computed. All but `batch` and `target` carry gradients."""

    batch: Batch
    network: Network  # The online one, in training mode.
    features: Tensor  # [B, F], in the network's precision
    statistics: Tensor  # [B, K], of the action taken
    target: Particles  # [B, N]
    loss: Tensor  # [B]


class Extension(nn.Module):
    """Overrides the points that it needs. Its parameters are trained, and its buffers are saved.

    All points but `before_update` are captured in CUDA graphs, under the same rules as an agent's functions.
    """

    later_steps = 0
    moves_target: ClassVar[bool] = False  # It replaces the periodic copy to the target network.

    def __init__(self, context: "Context") -> None:
        super().__init__()
        self.context = context

    def before_update(self, updates: int) -> None:
        """Plain Python, for what is rare or scheduled. It writes to tensors in place."""

    def prepare(self, batch: Batch) -> Batch:
        """Changes sampled transitions, which may be several updates' worth, before any target is made."""
        return batch

    def bootstrap(self, batch: Batch) -> Bootstrap | None:
        """Replaces `Agent.bootstrap`, unless it returns None."""
        return None

    def losses(self, update: Update) -> dict[str, Tensor]:
        """Further losses [B] by name, which are added to the agent's and logged."""
        return {}

    def priority(self, update: Update, priority: Tensor) -> Tensor:
        """What prioritised replay ranks by [B]. It starts as the agent's loss."""
        return priority

    def after_update(self) -> None:
        """Follows the optimisers' step."""

    def action_values(self, values: Tensor, statistics: Tensor, training: bool) -> Tensor:
        """The values [B, A] by which an emulator's action is chosen. Targets never see them."""
        return values

    def trained_parameters(self) -> Iterator[nn.Parameter]:
        """Those to which its `optimizer` section applies. They may include some of the network's master."""
        return self.parameters()

    def overrides(self, *points: str) -> bool:
        return any(getattr(type(self), point) is not getattr(Extension, point) for point in points)


class Context(TensorState):
    """The agent, its networks and its extensions: all that is needed to choose an action."""

    def __init__(
        self,
        config: Config,
        agent: Agent,
        weights: Weights,
        space: Box,
        num_actions: int,
        num_features: int,
        draw: Callable[[int], "Context"],
    ) -> None:
        self.config = config
        self.agent = agent
        self.weights = weights
        self.space = space  # Of a stacked observation.
        self.num_actions = num_actions
        self.num_features = num_features
        self.draw = draw  # From a seed, another context with fresh weights, on the CPU.
        self.device = torch.device(config.device)
        self.extensions: dict[str, Extension] = {}
        self.frames = torch.zeros((), device=self.device)
        self.updates = torch.zeros((), device=self.device)
        self.schedules: dict[str, Tensor] = {}
        # The learner supplies these two.
        self.log: Callable[[str, Tensor], None] = lambda name, values: None
        self.restart_optimizers: Callable[[], None] = lambda: None
        self.last_reset: Callable[[int], int] = lambda updates: 0

    @property
    def later_steps(self) -> int:
        return max((extension.later_steps for extension in self.extensions.values()), default=0)

    @property
    def target_moves(self) -> bool:
        return any(extension.moves_target for extension in self.extensions.values())

    @property
    def longest_block(self) -> int:
        """The most updates whose targets can be computed together: those between two copies to the target."""
        config, learning = self.config, self.config.learning
        # These depend on the update just before, or want fresh noise for each, so nothing is done early.
        if learning.double_q or config.replay.prioritized or config.network.noisy or self.target_moves:
            return 1
        return learning.updates_by(learning.start_frames + learning.target_every_frames)

    def scheduled(self, key: str) -> Tensor:
        """For constructors: a tensor that from now on stands for this config key, and starts at its value."""
        needs(key in _SCHEDULABLE, f"only {', '.join(_SCHEDULABLE)} can follow a schedule, not {key}")
        needs(key not in self.schedules, f"{key} follows another schedule already")
        self.schedules[key] = torch.tensor(float(flatten(asdict(self.config))[key]), device=self.device)
        return self.schedules[key]

    def bootstrap(self, batch: Batch, chooser: Network | None) -> Bootstrap:
        """The agent's, unless an extension replaces it."""
        for extension in self.extensions.values():
            if (replaced := extension.bootstrap(batch)) is not None:
                return replaced
        transitions = Transitions._make(batch[: len(Transitions._fields)])
        return self.agent.bootstrap(transitions, self.weights.target, chooser)

    def statistics(self, observation: Tensor, training: bool) -> Tensor:
        """[B, A, K], from the network that acts."""
        network = self.weights.target if self.config.learning.act_with_target else self.weights.online
        with nullcontext() if training or self.config.eval.noise else without_noise(network):
            return network(observation, acting=True)

    def action_values(self, statistics: Tensor, training: bool) -> Tensor:
        values = self.agent.mean(statistics)
        for extension in self.extensions.values():
            values = extension.action_values(values, statistics, training)
        return values

    def state_dict(self) -> dict[str, Any]:
        """All but the networks."""
        modules: dict[str, nn.Module] = {f"extensions.{name}": one for name, one in self.extensions.items()}
        return {"frames": self.frames, "updates": self.updates, "schedules": dict(self.schedules)} | {
            name: {key: tensor.detach() for key, tensor in (*one.named_parameters(), *one.named_buffers())}
            for name, one in ({"agent": self.agent} | modules).items()
        }


def needs(condition: bool, reason: str) -> None:
    """For constructors: refuses an agent, a network or a game with which the extension makes no sense."""
    if not condition:
        raise ValueError(reason)
