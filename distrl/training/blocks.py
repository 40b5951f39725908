"""Targets in blocks.

The target network is frozen between syncs, so the targets of several updates take one large forward pass,
and SciPy can solve the next block while this one is learnt. Blocks and look-ahead are counted in updates,
never by what happens to be ready, so results depend neither on timing nor on the number of workers.
"""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from distrl.agents.base import Bootstrap
from distrl.configs.schema import Config
from distrl.maths.particles import Particles, equally_weighted
from distrl.replay import Batch, source_class
from distrl.system.seeding import derive_seed
from distrl.system.state import Held, mapped
from distrl.training import update
from distrl.training.graphs import Graphed
from distrl.training.solver_pool import SolverPool
from distrl.training.update import Staged

if TYPE_CHECKING:
    from distrl.training.learner import Learner


class _Block(NamedTuple):
    """The block that is being learnt."""

    batch: Batch
    target: Tensor  # [B, 2, N], the particles' values and then their weights.


def updates_between_syncs(config: Config) -> int:
    return config.schedule.updates_by(config.schedule.start_frames + config.schedule.target_every_frames)


def longest_block(config: Config, target_moves: bool) -> int:
    # These depend on the update just before, or want fresh noise for each, so nothing is done early.
    is_fresh = config.learning.double_q or config.replay.prioritized or config.network.noisy or target_moves
    return 1 if is_fresh and source_class(config).samples_at_any_time else updates_between_syncs(config)


def block_size(config: Config, updates: int) -> int:
    """Returns the number of transitions in a block that serves so many updates."""
    return updates * config.schedule.batch_size // source_class(config).epochs(config)


class Blocks:
    def __init__(self, learner: "Learner") -> None:
        self._learner = learner
        self._source = source = learner.source
        target_moves = learner.target_moves
        config, device, solver = learner.config, learner.device, learner.agent.solver
        self._sync_every = None if target_moves else updates_between_syncs(config)
        self.updates = math.gcd(config.schedule.block_updates, longest_block(config, target_moves))
        self._looks_ahead = (
            solver is not None and longest_block(config, target_moves) > 1 and source.samples_at_any_time
        )
        # A target network that is synced after every update would choose the online network's action.
        self._double_q = config.learning.double_q and (self._sync_every != 1 or config.network.noisy)
        self._keeps_all_fields = any(
            one.overrides("adjust_target", "losses", "priority") for one in learner.extensions.values()
        )
        self._size = block_size(config, self.updates)
        self._staged: Held[Staged] = Held(self._size, device)
        self._block: Held[_Block] = Held(self._size, device)
        self._is_staged = False
        self._rows = torch.arange(config.schedule.batch_size, device=device)  # Those of the next update.

        self._pool = None if solver is None else SolverPool(solver, int(config.imputation.workers))
        self._solved = torch.zeros(self._size, learner.agent.num_statistics, device=device)
        self._frame_moves = source.frames.moves
        self._graphed_stage = Graphed(self.stage, device, config.cuda_graphs)
        self._graphed_back_up = Graphed(self.back_up, device, config.cuda_graphs)

    def is_sync_due(self, updates: int) -> bool:
        return self._sync_every is not None and updates % self._sync_every == 0

    def prepare(self, updates: int) -> None:
        """Makes `next_batch` ready for the update that follows `updates` earlier ones."""
        if updates % self.updates:
            return
        if not self._is_staged:
            self.start(updates)
        if self._pool is not None:
            self._solved.copy_(torch.from_numpy(self._pool.collect()))
        self._graphed_back_up(derive_seed(self._learner.config.seed, "back up", updates))
        self._is_staged = False
        if self._looks_ahead and not self.is_sync_due(updates + self.updates):
            self.start(updates + self.updates)

    def start(self, updates: int) -> None:
        """Samples the block that follows `updates` earlier ones, and gives any solver its rows."""
        if self._frame_moves != self._source.frames.moves:
            self._frame_moves = self._source.frames.moves
            self._graphed_stage.start_again()
        self._graphed_stage(derive_seed(self._learner.config.seed, "stage", updates))
        self._is_staged = True
        self._submit()

    @torch.no_grad()
    def stage(self) -> None:
        first_row = 0
        for part in update.stage(self._learner, self._size, self._double_q):
            self._staged.write(part._replace(batch=self._used_fields(part.batch)), first_row)
            first_row += len(part.discount)

    @torch.no_grad()
    def back_up(self) -> None:
        batch, solved = (
            self._staged.value.batch,
            None if self._pool is None else equally_weighted(self._solved),
        )
        target = torch.broadcast_tensors(*update.back_up(self._learner, self._staged.value, solved))
        # Looking ahead overwrites the staged batch while this one is learnt.
        self._block.write(_Block(batch if self._looks_ahead else Batch(), torch.stack(target, 1).float()))
        if self.updates > 1:
            torch.arange(len(self._rows), out=self._rows)

    def next_batch(self) -> tuple[Batch, Particles]:
        block = self._block.value
        if not self._looks_ahead:
            block = block._replace(batch=self._staged.value.batch)
        if self.updates > 1:
            rows = self._source.rows(self._rows)
            block = mapped(lambda field: field.index_select(0, rows), block)
            self._rows += len(self._rows)
        return block.batch, Particles(*block.target.unbind(1))

    def state_dict(self, updates: int) -> dict[str, Any]:
        state = {"is_staged": self._is_staged, "staged": {}, "block": {}, "rows": self._rows}
        if updates % self.updates or self._is_staged:  # A block that is spent would only take space.
            (batch, discount, (reward, statistics)), block = self._staged.value, self._block.value
            more = {"bootstrap_reward": reward, "discount": discount, "statistics": statistics}
            state |= {
                "staged": _by_name(batch) | more,
                "block": _by_name(block.batch) | {"target": block.target},
            }
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        if self._is_staged and self._pool is not None:
            self._pool.collect()
        if staged := dict(state["staged"]):
            following = Bootstrap(staged.pop("bootstrap_reward"), staged.pop("statistics"))
            self._staged.write(Staged(self._used_fields(Batch(**staged)), staged["discount"], following))
            block = dict(state["block"])
            target = block.pop("target")
            self._block.write(
                _Block(self._used_fields(Batch(**block)) if self._looks_ahead else Batch(), target)
            )
        self._rows.copy_(state["rows"])
        self._is_staged = state["is_staged"]
        if self._is_staged:
            self._submit()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()

    def _used_fields(self, batch: Batch) -> Batch:
        """Returns the fields that a later stage reads. Only those are copied out of the source."""
        if self._keeps_all_fields:
            return batch
        return Batch(
            **{name: getattr(batch, name) for name in ("observation", "action", *self._source.fields)}
        )

    def _submit(self) -> None:
        if self._pool is not None:
            self._pool.submit(self._staged.value.following.statistics.cpu().double().numpy())


def _by_name(batch: Batch) -> dict[str, Any]:
    return {name: field for name, field in batch._asdict().items() if len(field)}
