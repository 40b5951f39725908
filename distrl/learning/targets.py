"""Targets in blocks.

The target network is frozen between copies, so the targets of several updates take one large forward pass,
and SciPy can solve the next block while this one is learnt. Blocks and look-ahead are counted in updates,
never by what happens to be ready, so results depend neither on timing nor on the number of workers.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from distrl.agents import Agent
from distrl.configs.schema import Config
from distrl.hardware.graphs import Graphed
from distrl.imputation.pool import SolverPool
from distrl.learning.averages import Averages
from distrl.learning.weights import Weights
from distrl.maths import Particles
from distrl.maths.particles import back_up, equally_weighted
from distrl.replay import Replay
from distrl.seeding import derive_seed
from distrl.state import copy_into


class Batch(NamedTuple):
    """What an update needs. Observations are copies, since the ring may overwrite what a slot held."""

    observation: Tensor
    action: Tensor
    slot: Tensor
    target_values: Tensor
    target_weights: Tensor


class _Staged(NamedTuple):
    """A block that has been sampled but not yet imputed."""

    observation: Tensor
    action: Tensor
    slot: Tensor
    reward: Tensor
    discount: Tensor
    statistics: Tensor


class Targets:
    def __init__(self, config: Config, agent: Agent, weights: Weights, replay: Replay) -> None:
        self._config = config
        self._agent = agent
        self._weights = weights
        self._replay = replay
        learning, device = config.learning, replay.frames.device
        self.updates_per_copy = learning.target_every_frames // learning.update_every_frames
        # These depend on the update just before, or want fresh noise for each, so nothing is done early.
        one_at_a_time = learning.double_q or config.replay.prioritized or config.network.noisy
        self._block_updates = 1 if one_at_a_time else math.gcd(learning.block_updates, self.updates_per_copy)
        self._looks_ahead = agent.solver is not None and not one_at_a_time
        self._pool = (
            None if agent.solver is None else SolverPool(agent.solver, int(config.imputation.workers))
        )
        self._is_staged = False

        rows = self._block_updates * learning.batch_size
        observation = replay.frames.new_zeros(rows, config.env.frame_stack, *replay.frames.shape[2:])
        index, scalar = torch.zeros(rows, dtype=torch.int64, device=device), torch.zeros(rows, device=device)
        self._solved = torch.zeros(rows, agent.num_statistics, device=device)
        self._staged = _Staged(*map(torch.clone, (observation, index, index, scalar, scalar, self._solved)))
        example = self._imputed()
        particles = torch.zeros(example.values.shape, device=device)
        self._block = Batch(*map(torch.clone, (observation, index, index, particles, particles)))
        self._rows = torch.arange(learning.batch_size, device=device)  # The block's rows for the next update.
        self.averages = Averages(agent.diagnose(self._staged.statistics, example), device)
        self._graphed_stage = Graphed(self.stage, device, config.cuda_graphs)
        self._graphed_back_up = Graphed(self.back_up, device, config.cuda_graphs)

    def prepare(self, updates: int) -> None:
        """Makes `next_batch` ready for the update that follows `updates` earlier ones."""
        if updates % self._block_updates:
            return
        if not self._is_staged:
            self._start_block(updates)
        if self._pool is not None:
            self._solved.copy_(torch.from_numpy(self._pool.collect()))
        self._graphed_back_up(derive_seed(self._config.seed, "back up", updates))
        self._is_staged = False
        next_block = updates + self._block_updates
        # A block that follows a target copy must wait for that copy.
        if self._looks_ahead and next_block % self.updates_per_copy:
            self._start_block(next_block)

    def next_batch(self) -> Batch:
        batch = Batch(*(field.index_select(0, self._rows) for field in self._block))
        self._rows.add_(len(self._rows)).remainder_(len(self._block.action))
        return batch

    @torch.no_grad()
    def stage(self) -> None:
        batch = self._replay.sample(len(self._staged.action))
        online = self._weights.online if self._config.learning.double_q else None
        reward, statistics = self._agent.bootstrap(batch, self._weights.target, online)
        staged = _Staged(batch.observation, batch.action, batch.slot, reward, batch.discount, statistics)
        copy_into(self._staged._asdict(), staged._asdict())

    @torch.no_grad()
    def back_up(self) -> None:
        staged, imputed = self._staged, self._imputed()
        for name, values in self._agent.diagnose(staged.statistics, imputed).items():
            self.averages.add(name, values)
        target = back_up(imputed, staged.reward, staged.discount)
        copy_into(
            self._block._asdict(), Batch(staged.observation, staged.action, staged.slot, *target)._asdict()
        )

    def state_dict(self) -> dict[str, Any]:
        return {"is_staged": self._is_staged, "tensors": self._tensors()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if self._is_staged and self._pool is not None:
            self._pool.collect()
        copy_into(self._tensors(), state["tensors"])
        self._is_staged = state["is_staged"]
        if self._is_staged:
            self._submit()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()

    def _start_block(self, updates: int) -> None:
        self._graphed_stage(derive_seed(self._config.seed, "stage", updates))
        self._is_staged = True
        self._submit()

    def _submit(self) -> None:
        if self._pool is not None:
            self._pool.submit(self._staged.statistics.cpu().double().numpy())

    def _imputed(self) -> Particles:
        return (
            self._agent.impute(self._staged.statistics)
            if self._pool is None
            else equally_weighted(self._solved)
        )

    def _tensors(self) -> dict[str, Any]:
        return {
            "staged": self._staged._asdict(),
            "block": self._block._asdict(),
            "rows": self._rows,
            "averages": self.averages.state_dict(),
        }
