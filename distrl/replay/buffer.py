"""The replay buffer stores each frame once, and builds stacks and n-step returns when it is sampled."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import torch
from gymnasium.spaces import Box
from torch import Tensor
from torch.nn.functional import pad

from distrl.configs.schema import Config
from distrl.replay.frames import Frames, PlainFrames
from distrl.replay.samplers import PrioritizedSampler, Sampler
from distrl.replay.sizes import expected_shares, is_image
from distrl.replay.source import Batch
from distrl.replay.tiles import TiledFrames
from distrl.system.state import copy_into, in_any_order


class Replay:
    """A row is one step of all E environments, so slot i + E follows slot i in its episode.

    A slot holds a frame, what arrived with it (reward, continues) and the action then taken. An episode's
    last frame has a slot too, which is bootstrapped from and never sampled.
    """

    is_tiled = True
    samples_at_any_time: ClassVar[bool] = True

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
        self._blanks_lost_lives = config.blanks_lost_lives
        n_step = config.replay.n_step
        self._horizon = max(n_step, later_steps)
        self._reward_clip = config.env.reward_clip or math.inf
        self._reward_scale = config.learning.reward_scale
        # The newest rows lack their future, and the oldest stack − 1 their past.
        rows = math.ceil(config.replay.capacity / envs) + self._horizon + stack - 1
        self._size = size = rows * envs

        self.frames: Frames = (
            TiledFrames(frame_space, rows, envs, device, expected_shares(config.game).new_tiles)
            if self.is_tiled and is_image(frame_space)
            else PlainFrames(frame_space, rows, envs, device)
        )
        self._action = torch.zeros(size, dtype=torch.int64, device=device)
        self._reward = torch.zeros(size, device=device)
        self._continues = torch.zeros(size, dtype=torch.bool, device=device)
        self._age = torch.zeros(
            size, dtype=torch.int8, device=device
        )  # Steps into the episode, up to `stack`.
        self.stored: dict[str, Tensor] = {}  # What extensions keep with each action.
        self._next_slots = torch.arange(envs, device=device)

        rows_around = [-1, 1, 1 - self._horizon, -self._horizon, stack - 1]  # As `add` names them.
        self._around_a_row = envs * torch.tensor(rows_around, device=device)[:, None]
        self._steps_back = torch.arange(stack - 1, -1, -1, device=device)
        self._steps_ahead = torch.arange(n_step + 1, device=device)  # From 0 to n.
        self._discounts = torch.tensor(
            [config.learning.discount**k for k in range(n_step + 1)], device=device
        )
        self._later_steps = torch.arange(later_steps + 1, device=device)  # From 0 to L.
        self._scheduled_n_step = (schedules or {}).get("replay.n_step")
        self._scheduled_discount = (schedules or {}).get("learning.discount")
        batch_size = config.schedule.batch_size
        self._equal_weights = torch.full((batch_size,), 1 / batch_size, device=device)
        prioritized = config.replay.prioritized
        self.fields: tuple[str, ...] = ("slot",) if prioritized else ()
        self.sampler = (
            PrioritizedSampler(size, device, config.replay) if prioritized else Sampler(size, device)
        )

    @in_any_order()  # No slot is written twice.
    def add(
        self,
        reward: Tensor,
        continues: Tensor,
        first: Tensor,
        action: Tensor,
        stored: Mapping[str, Tensor] = {},
    ) -> None:
        slots = self._next_slots
        around = (slots + self._around_a_row).remainder_(self._size)
        previous, following, after_completed = around[:3]
        age = self._age[previous].add_(1).clamp_(max=self._stack).masked_fill_(first, 0)
        self._action.index_copy_(0, slots, action)
        reward = reward.clamp(-self._reward_clip, self._reward_clip)
        self._reward.index_copy_(0, slots, reward if self._reward_scale == 1 else self._reward_scale * reward)
        self._continues.index_copy_(0, slots, continues)
        self._age.index_copy_(0, slots, age)
        for name, values in stored.items():
            self._column(name, values).index_copy_(0, slots, values)

        # One row now has all of its future, and opens where its episode went on. Another has lost its past.
        completed_then_lost = around[3:].flatten()
        self.sampler.admit(completed_then_lost, pad(self._age[after_completed] > 0, (0, self._envs)))
        slots.copy_(following)

    def advance(self, frames: int) -> None:
        self.sampler.anneal(frames)

    def sample(self, count: int) -> Batch:
        return self.transitions(self.sampler.draw(count))

    def block(self, count: int) -> Iterable[Batch]:
        return [self.sample(count)]

    @staticmethod
    def epochs(config: Config) -> int:
        return 1

    def traces(self) -> Tensor | None:
        return None

    def rows(self, positions: Tensor) -> Tensor:
        return positions

    def loss_weights(self, batch: Batch) -> Tensor:
        return self.sampler.weighted(self._equal_weights, batch.slot)

    def report(self, batch: Batch, priority: Tensor) -> None:
        self.sampler.report(batch.slot, priority)

    def transitions(self, slots: Tensor) -> Batch:
        path = self._later(slots[:, None], self._steps_ahead)
        ahead = path[:, 1:]
        # A step is taken if it stays in the episode, and every step before it was taken and continued.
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
        batch = Batch(
            observation=observation,
            action=self._action[slots],
            reward=(taken * self._reward[ahead]) @ discounts[:-1],
            discount=discounts[steps] * self._continues[next_slots],
            next_observation=next_observation,
            slot=slots,
            stored={name: column[slots] for name, column in self.stored.items()},
        )
        return self._with_later_steps(batch) if len(self._later_steps) > 1 else batch

    def state_dict(self) -> dict[str, Any]:
        return {
            "action": self._action,
            "reward": self._reward,
            "continues": self._continues,
            "age": self._age,
            "next_slots": self._next_slots,
            "sampler": self.sampler.state_dict(),
        } | ({"stored": dict(self.stored)} if self.stored else {})

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name, column in state.get("stored", {}).items():
            self._column(name, column)
        copy_into(self.state_dict(), state)

    def _column(self, name: str, like: Tensor) -> Tensor:
        """The first call, which is never captured in a graph, makes it."""
        if name not in self.stored:
            self.stored[name] = self._reward.new_zeros((self._size, *like.shape[1:]), dtype=like.dtype)
        return self.stored[name]

    def _with_later_steps(self, batch: Batch) -> Batch:
        path = self._later(batch.slot[:, None], self._later_steps)
        before, ahead = path[:, :-1], path[:, 1:]
        continues = self._continues[ahead]
        return batch._replace(
            later_observations=self._observations(ahead),
            later_actions=self._action[before],
            later_valid=(continues & (self._age[ahead] > 0)).cumprod(1).bool(),
            later_rewards=self._reward[ahead],
            later_continues=continues,
            later_stored={name: column[before] for name, column in self.stored.items()},
        )

    def _later(self, slots: Tensor, steps: Tensor) -> Tensor:
        return slots.add(steps, alpha=self._envs).remainder_(self._size)

    def _observations(self, slots: Tensor) -> Tensor:
        """[...] -> [..., stack, *frame]"""
        sources = slots[..., None].sub(self._steps_back, alpha=self._envs).remainder_(self._size)
        is_blank = self._steps_back > self._age[slots][..., None]
        if self._blanks_lost_lives:  # A frame is blank if a life was lost at any later one in the stack.
            lost = (~self._continues[sources]).cumsum(-1)
            is_blank = is_blank | (lost < lost[..., -1:])
        sources.masked_fill_(is_blank, self.frames.blank_slot)
        return self.frames.read(sources.flatten()).unflatten(0, sources.shape)
