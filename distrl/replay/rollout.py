"""PQN's source of batches: the latest T steps of all E environments, which are learnt and then dropped."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import torch
from gymnasium.spaces import Box
from torch import Tensor
from torch.nn.functional import pad

from distrl.configs.schema import Config, ReplayConfig
from distrl.replay.buffer import Replay
from distrl.replay.source import Batch

ROWS_AT_ONCE = 128  # A whole rollout's observations and activations would not fit in a processor's caches.


class Rollout(Replay):
    """It is a replay buffer of one rollout. A block is all of it, in order of time, and is then shuffled."""

    is_tiled = False  # So few frames take little memory, and tiles would cost the host time.
    samples_at_any_time = False

    def __init__(
        self,
        config: Config,
        frame_space: Box,
        device: torch.device,
        later_steps: int = 0,
        schedules: Mapping[str, Tensor] | None = None,
    ) -> None:
        assert config.rollout.steps is not None
        self._settings, self._steps = config.rollout, config.rollout.steps
        one_rollout = replace(config, replay=ReplayConfig(capacity=self._steps * config.num_envs))
        super().__init__(one_rollout, frame_space, device, later_steps, schedules)
        self.fields = ("reward", "slot")
        self._rows_back = torch.arange(-self._steps, 0, device=device)[:, None] - self._horizon
        self._order = torch.zeros(config.rollout.epochs, self._steps * self._envs, device=device).long()

    def block(self, count: int) -> Iterable[Batch]:
        """The block is always the whole rollout."""
        self._order.copy_(torch.rand(self._order.shape, device=self._order.device).argsort(stable=True))
        return map(self.transitions, self._slots().flatten().split(ROWS_AT_ONCE))

    @staticmethod
    def epochs(config: Config) -> int:
        return config.rollout.epochs

    def traces(self) -> Tensor:
        # The return goes on where the next step is a transition of this rollout and this episode.
        return self._settings.trace_decay * pad(self._is_transition(self._slots()[1:]), (0, 0, 0, 1))

    def rows(self, positions: Tensor) -> Tensor:
        return self._order.flatten()[positions]

    def loss_weights(self, batch: Batch) -> Tensor:
        return self._equal_weights * self._is_transition(batch.slot)

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"order": self._order}

    def _slots(self) -> Tensor:
        """[T, E]"""
        return self._later(self._next_slots, self._rows_back)

    def _is_transition(self, slots: Tensor) -> Tensor:
        """The step from an episode's last frame to the next one's first is none."""
        return self._age[(slots + self._envs) % self._size] > 0
