"""What an extension is, and what it is given."""

from collections.abc import Iterator
from typing import ClassVar, NamedTuple, Protocol

import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from distrl.agents.base import Agent, Bootstrap
from distrl.configs.schema import Config
from distrl.maths import Particles
from distrl.networks import Network
from distrl.networks.weights import Weights
from distrl.replay import Batch


class Choice(NamedTuple):
    """Says how the actions of all E environments were chosen in one step of training."""

    values: Tensor  # [E, A]
    action: Tensor  # [E]
    epsilon: Tensor  # [E]

    @property
    def probability(self) -> Tensor:
        """The chance [E] that the ε-greedy behaviour policy had of taking each action."""
        is_greedy = self.action == self.values.argmax(-1)
        return self.epsilon / self.values.shape[-1] + (1 - self.epsilon) * is_greedy


class Update(NamedTuple):
    """Holds what the agent's own loss has computed. All but `batch` and `target` carry gradients."""

    batch: Batch
    network: Network  # It is the online network, in training mode.
    features: Tensor  # [B, F], in the network's precision
    statistics: Tensor  # [B, K], of the action taken
    target: Particles  # [B, N]
    loss: Tensor  # [B]


class Context(Protocol):
    """This is the learner, as its extensions see it."""

    config: Config
    device: torch.device
    agent: Agent
    weights: Weights
    extensions: dict[str, "Extension"]
    space: Box  # This is the space of a stacked observation.
    num_actions: int
    num_features: int
    frames: Tensor
    updates: Tensor

    def log(self, name: str, values: Tensor) -> None:
        """Logs under `name` the mean of all the values that are given between two points of the log."""

    def scheduled(self, key: str) -> Tensor:
        """Returns a tensor that replaces this config key, and starts at its value. Constructors call it."""

    def clear_optimizer_state(self, weight: Tensor | None = None, where: Tensor | None = None) -> None:
        """Forgets the moments of `weight` wherever the mask `where` is true, or all state of all weights."""

    def drawn_afresh(self, seed: int) -> "Context":
        """Returns another learner, on the CPU, with the initial weights that this seed gives."""


class Extension(nn.Module):
    """A subclass overrides the hooks that it needs. Its parameters are trained, and its buffers are saved.

    All hooks but `before_update` are captured in CUDA graphs, under the same rules as an agent's functions.
    Extensions are called in the order in which the config lists them. Without an `optimizer` section, an
    extension's parameters are trained with the network's.

    The networks hold their fp32 weights in the constructor, `before_update` and `after_update`, so edits made
    there last. Elsewhere they may hold bf16 copies. PyTorch's own hooks fire on every layer, in acting and in
    learning, and should write what they measure to a buffer. A layer is in training mode only for the losses.

    Shapes use E for environments, B for the batch, A for actions, K for statistics and F for features.
    """

    later_steps = 0  # Each transition of a batch comes with this many of the steps that follow it.
    moves_target: ClassVar[bool] = False  # It replaces the periodic target sync.

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context

    def start_episodes(self, starts: Tensor) -> None:
        """Runs before each step of training. `starts` [E] marks the environments that begin an episode."""

    def action_values(self, values: Tensor, statistics: Tensor, training: bool) -> Tensor:
        """Returns the values [B, A] by which actions are chosen. Targets never see them."""
        return values

    def to_store(self, choice: Choice) -> dict[str, Tensor]:
        """Returns named tensors [E, ...] to store with this step. They come back in `Batch.stored`."""
        return {}

    def before_update(self, updates: int) -> None:
        """Runs as plain Python, for what is rare or scheduled. It may edit the networks' weights."""

    def prepare(self, batch: Batch) -> Batch:
        """Changes sampled transitions, which may be several updates' worth or a part of a rollout.

        With rollouts, the transitions have one step, and `bootstrap` gives only the last step of each n-step
        return. The steps before it earn `batch.reward`, so a bonus must be added to the rewards here.
        """
        return batch

    def bootstrap(self, batch: Batch) -> Bootstrap | None:
        """Replaces `Agent.bootstrap`, unless it returns None."""
        return None

    def adjust_target(self, batch: Batch, target: Particles, predicted: Tensor) -> Particles:
        """Returns the target for the agent's loss. `predicted` [B, A, K] is what that loss will judge."""
        return target

    def losses(self, update: Update) -> dict[str, Tensor]:
        """Returns further losses [B] by name, which are added to the agent's, weighted like it and logged."""
        return {}

    def priority(self, update: Update, priority: Tensor) -> Tensor:
        """Returns the priorities [B] for prioritised replay. `priority` starts as the agent's loss."""
        return priority

    def after_update(self) -> None:
        """Runs after the gradient step. It may edit the networks' weights."""

    def trained_parameters(self) -> Iterator[nn.Parameter]:
        """Returns the parameters that its `optimizer` section trains. Some may be the online network's."""
        return self.parameters()

    def overrides(self, *points: str) -> bool:
        return any(getattr(type(self), point) is not getattr(Extension, point) for point in points)


def needs(condition: bool, reason: str) -> None:
    """Lets a constructor refuse an agent, a network or a game with which the extension makes no sense."""
    if not condition:
        raise ValueError(reason)
