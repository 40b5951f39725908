"""A ring that stores each frame once, and builds stacks and n-step returns when it is sampled."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from gymnasium.spaces import Box
from torch import Tensor

from distrl.configs.schema import Config
from distrl.replay.samplers import PrioritizedSampler, Sampler
from distrl.state import TensorState

_BYTES_BESIDE_FRAME = 8 + 4 + 1 + 1 + 8  # Action, reward, continues, age and sampling weight.


class Transitions(NamedTuple):
    observation: Tensor  # [B, stack, ...]
    action: Tensor  # [B]
    reward: Tensor  # [B]; Σ γ^i r_i over the k ≤ n steps taken
    discount: Tensor  # [B]; γ^k, or 0 after a termination or a lost life
    next_observation: Tensor  # [B, stack, ...]
    slot: Tensor  # [B]


def replay_bytes(transitions: int, frame_space: Box) -> int:
    return transitions * (frame_space.low.nbytes + _BYTES_BESIDE_FRAME)


class Replay(TensorState):
    """A row of the ring is one step of all E emulators, so slot i + E follows slot i in its game.

    A slot holds a frame, what arrived with it (reward, continues) and the action then taken. A game's last
    frame has a slot too, which is bootstrapped from and never sampled. `state_dict` leaves out `frames`,
    which a checkpoint stores in segments.
    """

    def __init__(
        self,
        config: Config,
        frame_space: Box,
        device: torch.device,
        later_steps: int = 0,
        schedules: Mapping[str, Tensor] | None = None,
    ) -> None:
        self._envs = envs = config.num_envs
        self._stack = stack = config.env.frame_stack
        n_step = config.replay.n_step
        self._horizon = max(n_step, later_steps)
        self._reward_clip = config.env.reward_clip or math.inf
        # The newest rows lack their future, and the oldest stack − 1 their past.
        rows = math.ceil(config.replay.capacity / envs) + self._horizon + stack - 1
        self._size = size = rows * envs

        # One slot more holds the blank frame that pads a game's first stacks.
        dtype = torch.from_numpy(frame_space.low).dtype
        self._frames = torch.empty(size + 1, *frame_space.shape, dtype=dtype, device=device)
        self._frames[size] = 0
        self.frames = self._frames[:size].unflatten(0, (rows, envs))
        self._action = torch.zeros(size, dtype=torch.int64, device=device)
        self._reward = torch.zeros(size, device=device)
        self._continues = torch.zeros(size, dtype=torch.bool, device=device)
        self._age = torch.zeros(size, dtype=torch.int8, device=device)  # Steps into the game, up to `stack`.
        self._next_slots = torch.arange(envs, device=device)

        self._steps_back = torch.arange(stack - 1, -1, -1, device=device)
        self._steps_ahead = torch.arange(1, n_step + 1, device=device)
        self._discounts = torch.tensor(
            [config.learning.discount**k for k in range(n_step + 1)], device=device
        )
        self._later_steps = torch.arange(1, later_steps + 1, device=device)
        self._scheduled_n_step = (schedules or {}).get("replay.n_step")
        self._scheduled_discount = (schedules or {}).get("learning.discount")
        prioritized = config.replay.prioritized
        self.sampler = (
            PrioritizedSampler(size, device, config.replay) if prioritized else Sampler(size, device)
        )

    def add(self, frame: Tensor, reward: Tensor, continues: Tensor, first: Tensor, action: Tensor) -> None:
        """Writes one row. Every argument is [E, ...]."""
        slots = self._next_slots
        age = (self._age[self._later(slots, -1)] + 1).clamp(max=self._stack) * ~first
        self._frames.index_copy_(0, slots, frame)
        self._action.index_copy_(0, slots, action)
        self._reward.index_copy_(0, slots, reward.clamp(-self._reward_clip, self._reward_clip))
        self._continues.index_copy_(0, slots, continues)
        self._age.index_copy_(0, slots, age)

        completed = self._later(slots, -self._horizon)
        has_successor = self._age[self._later(completed, 1)] > 0
        losing_its_past = self._later(slots, self._stack - 1)
        self.sampler.admit(
            torch.cat([completed, losing_its_past]), torch.cat([has_successor, torch.zeros_like(first)])
        )
        self._next_slots.copy_(self._later(slots, 1))

    def sample(self, count: int) -> Transitions:
        return self.transitions(self.sampler.draw(count))

    def transitions(self, slots: Tensor) -> Transitions:
        ahead = self._later(slots[:, None], self._steps_ahead)
        # A step is taken if it stays in the game, and every step before it was taken and continued.
        continued = torch.cat([torch.ones_like(ahead[:, :1]), self._continues[ahead[:, :-1]]], 1)
        taken = (continued * (self._age[ahead] > 0)).cumprod(1)
        if self._scheduled_n_step is not None:
            taken = taken * (self._steps_ahead <= self._scheduled_n_step)
        discounts = self._discounts
        if self._scheduled_discount is not None:
            discounts = self._scheduled_discount ** torch.arange(len(discounts), device=slots.device)
        steps = taken.sum(1)
        next_slots = self._later(slots, steps)
        return Transitions(
            observation=self._observations(slots),
            action=self._action[slots],
            reward=(taken * discounts[:-1] * self._reward[ahead]).sum(1),
            discount=discounts[steps] * self._continues[next_slots],
            next_observation=self._observations(next_slots),
            slot=slots,
        )

    def later_steps(self, slots: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The L observations that follow, the action before each, and whether the return runs on to it."""
        ahead = self._later(slots[:, None], self._later_steps)
        valid = (self._continues[ahead] & (self._age[ahead] > 0)).cumprod(1).bool()
        observations = self._observations(ahead.flatten()).unflatten(0, ahead.shape)
        return observations, self._action[self._later(ahead, -1)], valid

    def state_dict(self) -> dict[str, Any]:
        return {
            "action": self._action,
            "reward": self._reward,
            "continues": self._continues,
            "age": self._age,
            "next_slots": self._next_slots,
            "sampler": self.sampler.state_dict(),
        }

    def _later(self, slots: Tensor, steps: Tensor | int) -> Tensor:
        return (slots + steps * self._envs) % self._size

    def _observations(self, slots: Tensor) -> Tensor:
        in_game = self._steps_back <= self._age[slots][:, None]
        sources = torch.where(in_game, self._later(slots[:, None], -self._steps_back), self._size)
        return self._frames.index_select(0, sources.flatten()).unflatten(0, sources.shape)
