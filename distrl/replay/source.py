"""What a learner needs from the place where play is stored, and the batches that it gets there."""

from collections.abc import Iterable, Mapping
from typing import ClassVar, NamedTuple, Protocol

import torch
from torch import Tensor

from distrl.configs.schema import Config
from distrl.replay.frames import Frames
from distrl.system.state import Stateful

NOTHING = torch.empty(0)  # It stands for a field that nobody has asked for.


class Batch(NamedTuple):
    """B transitions, and the L = `Extension.later_steps` steps that follow each observation."""

    observation: Tensor = NOTHING  # [B, stack, ...]
    action: Tensor = NOTHING  # [B]
    reward: Tensor = NOTHING  # [B]; Σ γ^i r_i over the k ≤ n steps taken
    discount: Tensor = NOTHING  # [B]; γ^k, or 0 after a termination or a lost life
    next_observation: Tensor = NOTHING  # [B, stack, ...]; k steps on
    slot: Tensor = NOTHING  # [B]
    later_observations: Tensor = NOTHING  # [B, L, stack, ...]
    later_actions: Tensor = NOTHING  # [B, L]; each leads to the observation beside it
    later_valid: Tensor = NOTHING  # [B, L]; false from a termination, a lost life or the next episode on
    later_rewards: Tensor = NOTHING  # [B, L]; what each of those actions earned, clipped
    later_continues: Tensor = NOTHING  # [B, L]; false only at a termination or a lost life
    stored: Mapping[str, Tensor] = {}  # [B, ...] each; what extensions stored with the action
    later_stored: Mapping[str, Tensor] = {}  # [B, L, ...] each; the same for `later_actions`


class Source(Stateful, Protocol):
    """All methods but `advance` are captured in CUDA graphs. `state_dict` leaves out `frames`."""

    frames: Frames
    fields: tuple[str, ...]  # Learning needs these of a batch, besides the observation and action.
    samples_at_any_time: ClassVar[bool]  # Otherwise its one block is ready only when a target sync is due.

    @staticmethod
    def epochs(config: Config) -> int:
        """How often each transition of a block is learnt."""

    def add(
        self, reward: Tensor, continues: Tensor, first: Tensor, action: Tensor, stored: Mapping[str, Tensor]
    ) -> None:
        """Stores one step of all E environments, apart from its frames. Every tensor is [E, ...]."""

    def advance(self, frames: int) -> None:
        """Moves the source's schedules on to this point of the run."""

    def block(self, count: int) -> Iterable[Batch]:
        """A block of transitions, from which several updates may learn, in one part or several."""

    def traces(self) -> Tensor | None:
        """If a block is T steps of E environments in order, λ [T, E] where a return goes on, and else 0."""

    def rows(self, positions: Tensor) -> Tensor:
        """The block's rows that are learnt at these positions [B] of its turn."""

    def loss_weights(self, batch: Batch) -> Tensor:
        """Each transition's weight [B] in the loss: 1/B, times its importance weight if it has one."""

    def report(self, batch: Batch, priority: Tensor) -> None:
        """Takes the priorities [B] of the batch that has just been learnt."""
