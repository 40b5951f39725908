"""A ring that stores each frame once, and builds stacks and n-step returns when it is sampled."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from gymnasium.spaces import Box
from torch import Tensor
from torch.nn.functional import pad

from distrl.configs.schema import Config
from distrl.replay.frames import Frames, PlainFrames
from distrl.replay.samplers import PrioritizedSampler, Sampler
from distrl.replay.sizes import expected_shares, is_image
from distrl.replay.tiles import TiledFrames
from distrl.state import TensorState


class Transitions(NamedTuple):
    observation: Tensor  # [B, stack, ...]
    action: Tensor  # [B]
    reward: Tensor  # [B]; Σ γ^i r_i over the k ≤ n steps taken
    discount: Tensor  # [B]; γ^k, or 0 after a termination or a lost life
    next_observation: Tensor  # [B, stack, ...]
    slot: Tensor  # [B]


class Replay(TensorState):
    """A row of the ring is one step of all E emulators, so slot i + E follows slot i in its game.

    A slot holds a frame, what arrived with it (reward, continues) and the action then taken. A game's last
    frame has a slot too, which is bootstrapped from and never sampled. A round is stored by `add`, which a
    graph captures, and by `frames.write`, which is the host's work. `state_dict` leaves out `frames`, which a
    checkpoint stores in segments.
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

        self.frames: Frames = (
            TiledFrames(frame_space, rows, envs, device, expected_shares(config.game).new_tiles)
            if is_image(frame_space)
            else PlainFrames(frame_space, rows, envs, device)
        )
        self._action = torch.zeros(size, dtype=torch.int64, device=device)
        self._reward = torch.zeros(size, device=device)
        self._continues = torch.zeros(size, dtype=torch.bool, device=device)
        self._age = torch.zeros(size, dtype=torch.int8, device=device)  # Steps into the game, up to `stack`.
        self._next_slots = torch.arange(envs, device=device)

        rows_around = [-1, 1, 1 - self._horizon, -self._horizon, stack - 1]  # As `add` names them.
        self._around_a_row = envs * torch.tensor(rows_around, device=device)[:, None]
        self._steps_back = torch.arange(stack - 1, -1, -1, device=device)
        self._steps_ahead = torch.arange(n_step + 1, device=device)  # From 0 to n.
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

    def add(self, reward: Tensor, continues: Tensor, first: Tensor, action: Tensor) -> None:
        """Writes all of one row but its frames. Every argument is [E]."""
        slots = self._next_slots
        around = (slots + self._around_a_row).remainder_(self._size)
        previous, following, after_completed = around[:3]
        age = self._age[previous].add_(1).clamp_(max=self._stack).masked_fill_(first, 0)
        self._action.index_copy_(0, slots, action)
        self._reward.index_copy_(0, slots, reward.clamp(-self._reward_clip, self._reward_clip))
        self._continues.index_copy_(0, slots, continues)
        self._age.index_copy_(0, slots, age)

        # One row now has all of its future, and opens where its game went on. Another has lost its past.
        completed_then_lost = around[3:].flatten()
        self.sampler.admit(completed_then_lost, pad(self._age[after_completed] > 0, (0, self._envs)))
        slots.copy_(following)

    def sample(self, count: int) -> Transitions:
        return self.transitions(self.sampler.draw(count))

    def transitions(self, slots: Tensor) -> Transitions:
        path = self._later(slots[:, None], self._steps_ahead)
        ahead = path[:, 1:]
        # A step is taken if it stays in the game, and every step before it was taken and continued.
        taken = self._age[ahead] > 0
        taken[:, 1:].logical_and_(self._continues[ahead[:, :-1]])
        taken = taken.cumprod(1)
        if self._scheduled_n_step is not None:
            taken = taken * (self._steps_ahead[1:] <= self._scheduled_n_step)
        discounts = self._discounts
        if self._scheduled_discount is not None:
            discounts = self._scheduled_discount**self._steps_ahead
        steps = taken.sum(1)
        next_slots = path.gather(1, steps[:, None])[:, 0]
        observation, next_observation = self._observations(torch.stack([slots, next_slots]))
        return Transitions(
            observation=observation,
            action=self._action[slots],
            reward=(taken * self._reward[ahead]) @ discounts[:-1],
            discount=discounts[steps] * self._continues[next_slots],
            next_observation=next_observation,
            slot=slots,
        )

    def later_steps(self, slots: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The L observations that follow, the action before each, and whether the return runs on to it."""
        ahead = self._later(slots[:, None], self._later_steps)
        valid = (self._continues[ahead] & (self._age[ahead] > 0)).cumprod(1).bool()
        return self._observations(ahead), self._action[self._later(ahead, -1)], valid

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
        return slots.add(steps, alpha=self._envs).remainder_(self._size)

    def _observations(self, slots: Tensor) -> Tensor:
        """[...] -> [..., stack, *frame]"""
        sources = slots[..., None].sub(self._steps_back, alpha=self._envs).remainder_(self._size)
        sources.masked_fill_(self._steps_back > self._age[slots][..., None], self.frames.blank_slot)
        return self.frames.read(sources.flatten()).unflatten(0, sources.shape)
